import random
from compression.zstd import decompress

from sqlalchemy import func, select

from tidings.store import bodies, bulk, tables


def test_bodies_come_back_in_any_order_and_erased_ones_leave_no_trace(any_store):
    chance, kept = random.Random(1), {}
    for _ in range(8):
        sizes = chance.choice([(1, 5), (10, 900, 5000), (50, 40_000, 150_000)])
        count = 1500 if max(sizes) < 10 else 12
        groups = [
            [b"<%b>" % chance.randbytes(chance.choice(sizes) + 8) for _ in range(chance.randrange(4))]
            for _ in range(count)
        ]
        with any_store.writing() as db:
            new = bodies.put(db, bodies.packed(groups))
            kept |= zip(new, (body for group in groups for body in group), strict=True)
            gone = {each: kept.pop(each) for each in chance.sample(list(kept), min(len(kept) // 3, 40))}
            bodies.erase(db, gone)
        asked = chance.sample(list(kept), min(len(kept), 600))
        with any_store.reading() as db:
            assert list(bodies.get(db, asked)) == [kept[each] for each in asked]
            everything = b"".join(map(decompress, db.scalars(select(tables.packs.c.bodies))))
        assert not [body for body in gone.values() if body in everything]
    with any_store.writing() as db:
        bodies.erase(db, kept)
        assert db.scalar(select(func.count()).select_from(tables.packs)) == 0


def test_a_small_body_is_not_packed_with_a_huge_one():
    assert [pack.held for pack in bodies.packed([[b"small", bytes(5 << 20), b"small"], [b"small"]])] == [1, 1, 2]


def test_any_number_of_rows_is_written(any_store):
    for count in 0, 1, 15, 16, 17, 255, 256, 273, 1000:
        rows = [(count, str(number), bytes([number % 256])) for number in range(count)]
        with any_store.writing() as db:
            bulk.insert(db, tables.memory, rows)
            assert sorted(map(tuple, db.execute(select(tables.memory).filter_by(source_id=count)))) == sorted(rows)


def test_a_reader_sees_one_moment(any_store):
    with any_store.writing() as db:
        body_ids = bodies.put(db, bodies.packed([[b"kept"]]))
    with any_store.reading() as reader:
        assert reader.scalar(select(func.count()).select_from(tables.packs)) == 1
        with any_store.writing() as db:
            bodies.erase(db, body_ids)
        assert list(bodies.get(reader, body_ids)) == [b"kept"]
