import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from pdecast.training.batches import Sampler


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.integers(8, 60), min_size=1, max_size=3), st.integers(1, 8), st.data())
def test_ranks_split_the_same_batches_and_an_epoch_repeats_no_window(sizes, batch_size, data):
    ranks = data.draw(st.integers(1, batch_size))
    sets = [range(size) for size in sizes]
    alone = Sampler(sets, batch_size, seed=3)
    together = [Sampler(sets, batch_size, 3, rank, ranks) for rank in range(ranks)]
    seen = []
    for batch in range(0, sizes[0] // batch_size * len(sets), len(sets)):
        shares = np.concatenate([sampler.share(batch)[1] for sampler in together])
        assert sorted(shares) == sorted(alone.share(batch)[1])
        seen += list(shares)
    assert len(set(seen)) == len(seen) > sizes[0] - batch_size


def test_each_epoch_has_an_order_of_its_own_whichever_batch_is_asked_first():
    def order(sampler, batches):
        return [list(sampler.share(batch)[1]) for batch in batches]

    forwards = order(Sampler([range(20)], 10, seed=0), range(4))
    assert forwards == order(Sampler([range(20)], 10, seed=0), range(3, -1, -1))[::-1]
    assert forwards[:2] != forwards[2:]
