import contextlib

import pyops


@contextlib.contextmanager
def using_threads(count):
    before = pyops.get_num_threads()
    pyops.set_num_threads(count)
    try:
        yield
    finally:
        pyops.set_num_threads(before)


def assert_repeatable(call):
    """Runs `call`, which gives an ndarray, on 1, 2 and 7 threads, and returns its one result."""
    results = []
    for count in 1, 2, 7:
        with using_threads(count):
            results.append(call())
    assert len({result.tobytes() for result in results}) == 1
    return results[0]
