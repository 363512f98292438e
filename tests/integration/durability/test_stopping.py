import subprocess
import sys

STUCK_AT_THE_START = """
import time
from sidecar.cli import loop

async def service(stop):
    print("loading", flush=True)
    time.sleep(600)

loop.GRACE_S = 0.1
loop.run_until_signalled(service)
"""


def test_sigterm_ends_a_start_that_holds_up_the_loop():
    with subprocess.Popen([sys.executable, "-c", STUCK_AT_THE_START], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"loading\n"
            process.terminate()
            assert process.wait(30) == 0
            assert b"without waiting" in process.stdout.read()
        finally:
            process.kill()
