"""What an installed pyops offers beside its operators."""

import os
import shutil
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import pyops
from tests.support.process import ROOT, run_python

PADDED = "2 1 2 3 2 5 4 5 6 5"


def output_of(*command, **environment):
    path = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path} | environment
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def test_importing_pyops_imports_no_optional_library():
    names = {"torch", "cupy", "jax", "dask", "onnx", "threadpoolctl", "ml_dtypes"}
    program = f"import sys, pyops; pyops.flip([1]); print(sorted(sys.modules.keys() & {names}))"
    assert run_python(program) == "[]"


def test_the_module_prints_the_configuration():
    report = output_of(sys.executable, "-m", "pyops")
    assert f"pyops {pyops.__version__}" in report
    assert ("CUDA device 0" if pyops.cuda.is_available() else "CUDA is unavailable: ") in report


def test_the_c_example_builds_against_the_cmake_package(tmp_path):
    source = shutil.copytree(ROOT / "examples" / "c", tmp_path / "source")
    package = output_of(sys.executable, "-m", "pyops", "--cmake-dir")
    output_of("cmake", "-S", source, "-B", tmp_path / "build", f"-Dpyops_DIR={package}")
    output_of("cmake", "--build", tmp_path / "build")
    printed = output_of(tmp_path / "build" / "pad_example")
    assert f"CPU: {PADDED}" in printed
    assert (f"GPU: {PADDED}" in printed) == pyops.cuda.is_available()


@pytest.mark.skipif(shutil.which("pkg-config") is None, reason="needs pkg-config")
def test_the_c_example_builds_with_pkg_config(tmp_path):
    folder = output_of(sys.executable, "-m", "pyops", "--pkgconfig-dir")
    query = "pkg-config", "--cflags", "--libs", f"pyops = {pyops.__version__}"
    flags = output_of(*query, PKG_CONFIG_PATH=folder).split()
    output_of("cc", "-std=c99", ROOT / "examples/c/pad.c", *flags, "-o", tmp_path / "pad")
    assert output_of(tmp_path / "pad") == f"CPU: {PADDED}"


@pytest.mark.parametrize("order", ["pyops, threadpoolctl", "threadpoolctl, pyops"])
def test_threadpoolctl_sees_and_limits_the_pool(order):
    pytest.importorskip("threadpoolctl")
    program = f"""
        import {order}
        pools = threadpoolctl.threadpool_info()
        print([pool["num_threads"] for pool in pools if pool["user_api"] == "pyops"])
        with threadpoolctl.threadpool_limits(1):
            print(pyops.get_num_threads())
        print(pyops.get_num_threads())
    """
    assert run_python(program, PYOPS_NUM_THREADS="5").split() == ["[5]", "1", "5"]


@pytest.mark.parametrize(
    ("driver", "has_nvcc", "setting", "fetches"),
    [
        (13000, False, "AUTO", True),
        (0, False, "ON", True),
        (13000, True, "AUTO", False),
        (13000, False, "OFF", False),
        (12040, False, "AUTO", False),
        (0, False, "AUTO", False),
    ],
)
def test_when_the_build_fetches_nvcc(driver, has_nvcc, setting, fetches, monkeypatch):
    pytest.importorskip("scikit_build_core")
    monkeypatch.syspath_prepend(ROOT / "cmake")
    import build_backend

    monkeypatch.setattr(build_backend, "_driver_version", lambda: driver)
    monkeypatch.setattr(build_backend, "_has_nvcc", lambda: has_nvcc)
    monkeypatch.setenv("PYOPS_CUDA", setting)
    monkeypatch.chdir(ROOT)
    assert any("nvcc" in name for name in build_backend.get_requires_for_build_wheel()) == fetches


@pytest.mark.parametrize(
    ("present", "expected"),
    [("89;89;120", "89;120"), ("130", "120-virtual"), ("103;80", "100-virtual;80"), ("70", None)],
)
def test_gpus_that_nvcc_does_not_know(present, expected, tmp_path):
    (script := tmp_path / "choose.cmake").write_text(f"""
        include({ROOT}/cmake/Architectures.cmake)
        choose_architectures(chosen "{present}" "75;80;89;120;100;90")
        message(STATUS "${{chosen}}")
    """)
    if expected:
        assert output_of("cmake", "-P", script) == f"-- {expected}"
    else:
        with pytest.raises(AssertionError, match=r"(?s)sm_70.*CUDACXX.*PYOPS_CUDA=OFF"):
            output_of("cmake", "-P", script)


def test_jax_keeps_bfloat16(place):
    jax = pytest.importorskip("jax")
    x = jax.device_put(np.array([1, 2.5], ml_dtypes.bfloat16), jax.devices(place)[0])
    padded = pyops.pad(x, 1, "wrap")
    assert (padded.dtype, padded.devices()) == (x.dtype, x.devices())
    assert np.asarray(padded, "f4").tolist() == [2.5, 1, 2.5, 1]
