import pytest
import torch
from torch.nn import functional

from pdecast.forecasters.trainable import Signature
from pdecast.forecasters.transformer.attention import biased_attention
from pdecast.forecasters.transformer.patches import PatchTransformer
from pdecast.forecasters.transformer.settings import TransformerSettings


@pytest.mark.parametrize("kernels", [(4, 2, 2), (2, 3), (3,)])
@pytest.mark.parametrize("space", [(37,), (17, 32), (7, 18, 5)])
def test_tokens_are_those_of_the_convolutions_that_hold_the_weights(space, kernels):
    torch.manual_seed(0)
    settings = TransformerSettings(width=12, blocks=0, patch_kernels=kernels)
    network = PatchTransformer(settings, [Signature("set", ("u", "v"), (True,) * len(space))])
    context, side = torch.randn(2, 3, 2, *space), torch.tensor(kernels).prod().item()
    padded = functional.pad(context, [pad for n in reversed(space) for pad in (0, -n % side)])
    maps = network.encoders.of(len(space))(network.inputs[0](padded.flatten(0, 1)))
    torch.testing.assert_close(network.tokens(context, 0), maps.movedim(1, -1).unflatten(0, (2, 3)))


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
