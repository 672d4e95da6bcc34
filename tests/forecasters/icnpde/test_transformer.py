import pytest
import torch
from torch.nn import functional

from pdecast.forecasters.trainable import Signature
from pdecast.forecasters.transformer.attention import biased_attention
from pdecast.forecasters.transformer.patches import PatchTransformer
from pdecast.forecasters.transformer.settings import TransformerSettings


@pytest.mark.parametrize("norm", [True, False])
@pytest.mark.parametrize("kernels", [(4, 2, 2), (2, 3), (3,)])
@pytest.mark.parametrize("space", [(37,), (17, 32), (7, 18, 5)])
def test_tokens_are_those_of_the_convolutions_that_hold_the_weights(space, kernels, norm):
    torch.manual_seed(0)
    settings = TransformerSettings(width=12, blocks=0, patch_kernels=kernels, patch_norm=norm)
    network = PatchTransformer(settings, [Signature("set", ("u", "v"), (True,) * len(space))])
    context, side = torch.randn(2, 3, 2, *space), torch.tensor(kernels).prod().item()
    padded = functional.pad(context, [pad for n in reversed(space) for pad in (0, -n % side)])
    maps = network.encoders.of(len(space))(network.inputs[0](padded.flatten(0, 1)))
    torch.testing.assert_close(network.tokens(context, 0), maps.movedim(1, -1).unflatten(0, (2, 3)))


def test_as_published_tokens_start_at_unit_size_and_each_block_as_the_identity():
    torch.manual_seed(0)
    settings = TransformerSettings(width=12, blocks=3)
    network = PatchTransformer(settings, [Signature("set", ("u",), (True, True))])
    context = torch.randn(2, 3, 1, 32, 32)
    tokens = network.tokens(context, 0)
    torch.testing.assert_close(
        tokens.square().mean((2, 3)), torch.ones(2, 3, 12), atol=1e-4, rtol=0
    )
    assert [block.drop_path for block in network.blocks] == pytest.approx([0, 0.05, 0.1])


@pytest.mark.parametrize("length", [1, 5, 9])
def test_biased_attention_and_its_gradients_are_torchs(length):
    torch.manual_seed(0)
    shapes = [(3, 2, length, 8)] * 3 + [(2, length, length)]
    inputs = [torch.randn(shape, dtype=float, requires_grad=True) for shape in shapes]
    found, expected = biased_attention(*inputs), functional.scaled_dot_product_attention(*inputs)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(each.sin().sum(), inputs) for each in (found, expected))
    )
