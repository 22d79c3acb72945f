"""The shared library: loading it, calling it, and the records that it takes."""
