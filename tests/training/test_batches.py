from itertools import chain, product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from pdecast.training.batches import Sampler, parts_of_rank


@settings(max_examples=100)
@given(st.integers(1, 9), st.integers(1, 8), st.integers(1, 7), st.booleans())
def test_the_ranks_take_each_sample_of_a_step_once(ranks, batch_size, accumulate, whole):
    shares = [parts_of_rank(n, ranks, batch_size, accumulate, whole=whole) for n in range(ranks)]
    taken = [[(part.batch, n) for part in share for n in part.samples] for share in shares]
    assert sorted(chain(*taken)) == list(product(range(accumulate), range(batch_size)))
    assert np.ptp(list(map(len, taken))) <= (batch_size if whole else 1)


def test_four_ranks_take_the_papers_step_in_two_passes_each_and_not_five():
    sizes = [[len(part.samples) for part in parts_of_rank(rank, 4, 8, 5)] for rank in range(4)]
    assert sizes == [[8, 2]] * 4


@given(st.lists(st.integers(8, 60), min_size=1, max_size=3), st.integers(1, 8))
def test_an_epoch_repeats_no_window(sizes, batch_size):
    sampler = Sampler([range(size) for size in sizes], batch_size, seed=3)
    batches = range(0, sizes[0] // batch_size * len(sizes), len(sizes))
    seen = [number for batch in batches for number in sampler.windows_of(batch)[1]]
    assert len(set(seen)) == len(seen) > sizes[0] - batch_size


def test_each_epoch_has_an_order_of_its_own_whichever_batch_is_asked_first():
    def order(sampler, batches):
        return [list(sampler.windows_of(batch)[1]) for batch in batches]

    forwards = order(Sampler([range(20)], 10, seed=0), range(4))
    assert forwards == order(Sampler([range(20)], 10, seed=0), range(3, -1, -1))[::-1]
    assert forwards[:2] != forwards[2:]
