import asyncio
import signal

from topowatch.process import run_until_stopped


def test_a_server_stops_even_if_sigterm_strikes_in_a_finalizer():
    class Garbage:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    steps = []

    async def serve():
        Garbage()
        try:
            await asyncio.sleep(60)
            steps.append("went on")
        finally:
            steps.append("cleaned up")

    usual = signal.getsignal(signal.SIGTERM)
    run_until_stopped(serve)
    assert steps == ["cleaned up"]
    assert signal.getsignal(signal.SIGTERM) == usual
