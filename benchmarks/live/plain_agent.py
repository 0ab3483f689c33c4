"""The yardstick: a Faust agent that only decodes readings. Prints its messages per CPU-second.

python -m benchmarks.live.plain_agent BROKER TOPIC MESSAGES
"""

import asyncio
import os
import sys
import time

import faust

WARM_UP_MESSAGES = 5_000


async def main(broker: str, topic: str, messages: int) -> None:
    app = faust.App(
        f"{topic}.plain",
        broker=f"kafka://{broker}",
        web_enabled=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
    )

    @app.agent(app.topic(topic, value_serializer="json"))
    async def decode(readings: faust.StreamT) -> None:
        async for count, _ in readings.enumerate():
            if count == WARM_UP_MESSAGES:
                started = time.process_time()
            elif count == WARM_UP_MESSAGES + messages:
                print(messages / (time.process_time() - started), flush=True)
                os._exit(0)

    await app.start()
    await app.wait_until_stopped()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2], int(sys.argv[3])))
