import asyncio

from zarr.storage import LoggingStore, MemoryStore, WrapperStore, ZipStore

from atrxr.private.zarr import ensure_open, memory_id, sync, unwrapped


def test_requests_run_on_one_loop_even_when_made_from_another():
    async def loop():
        return asyncio.get_running_loop()

    async def notebook():
        return sync(loop())

    assert asyncio.run(notebook()) is sync(loop())


def test_a_store_can_be_opened_more_than_once(tmp_path):
    store = ZipStore(tmp_path / "a.zip", mode="w")
    ensure_open(store)
    ensure_open(store)
    assert (tmp_path / "a.zip").exists()
    store.close()


def test_wrappers_give_up_their_store():
    store = MemoryStore()
    assert unwrapped(WrapperStore(LoggingStore(store))) is store is unwrapped(store)


def test_stores_in_memory_are_known_by_their_dict():
    first, second = {}, {}
    assert memory_id(MemoryStore(first)) == memory_id(MemoryStore(first, read_only=True))
    assert memory_id(MemoryStore(first)) != memory_id(MemoryStore(second))
