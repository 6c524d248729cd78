import time


def wait_until(condition, timeout=30):
    """Polls `condition` and returns its first true result."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"the condition was still false after {timeout} s")
        time.sleep(0.01)
    return result
