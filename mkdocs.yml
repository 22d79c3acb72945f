site_name: pyops
site_description: Array operators at the speed of a memory copy, on the CPU and on CUDA
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options:
              warn_unknown_params: false
              warn_missing_types: false
            show_source: false
            show_signature_annotations: false
            show_overloads: false
nav:
  - index.md
  - Using it:
      - recipes.md
      - operators.md
      - batches.md
      - resize.md
      - scatter.md
      - arrays.md
      - torch.md
      - jax.md
      - integrations.md
      - coming-from.md
      - c-api.md
      - reference.md
  - What to expect:
      - guarantees.md
      - performance.md
      - results.md
  - Working on it:
      - building.md
      - adding-an-operator.md
      - internals.md
      - native.md
