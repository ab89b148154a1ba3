"""Loaded by each worker, so that a test can catch it in the middle of its work.

While /tmp/hold exists, each request to S3 that has all its words waits, and /tmp/held says so.
/tmp/answered appears when such a request has ended, well or badly.
"""

import asyncio
from contextlib import suppress
from pathlib import Path

HOLD, HELD, ANSWERED = Path("/tmp/hold"), Path("/tmp/held"), Path("/tmp/answered")


def dask_setup(worker):
    from s3fs import S3FileSystem

    call = S3FileSystem._call_s3

    async def gated(self, method, *arguments, **options):
        request, was_held = f"{method} {options.get('Key')}", False
        with suppress(FileNotFoundError):
            while all(word in request for word in HOLD.read_text().split()):
                was_held = True
                HELD.touch()
                await asyncio.sleep(0.05)
        try:
            return await call(self, method, *arguments, **options)
        finally:
            if was_held:
                ANSWERED.touch()

    S3FileSystem._call_s3 = gated
