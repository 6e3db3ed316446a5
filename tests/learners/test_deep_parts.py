"""The layers and generators of the inverter paper."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from thermotwin.learners.deep.gan import REGIONS, generate, mask_regions  # noqa: E402
from thermotwin.learners.deep.training import export, seeded  # noqa: E402
from thermotwin.learners.deep.transformers import ARCHITECTURES, StateSpace  # noqa: E402


def test_the_state_space_layer_is_the_recursion():
    with seeded(0), torch.no_grad():
        layer, inputs = StateSpace(9, 4), torch.randn(2, 9, 4)
        a, state, outputs = torch.exp(-layer.log_rates.exp()), torch.zeros(2, 4), []
        for step in range(9):
            state = a * state + (1 - a) * layer.b(inputs[:, step])
            outputs.append(layer.c(state))
        assert torch.allclose(layer(inputs), torch.stack(outputs, dim=1), atol=1e-6)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_onnx_gives_what_torch_gives(name):
    with seeded(0):
        module, windows = ARCHITECTURES[name](6, 3, 2, 8, 0.1), torch.rand(5, 6, 3)
        torch.nn.init.normal_(module.head.weight)
    predicted = export(module, (6, 3)).predict(windows.numpy())
    assert predicted == pytest.approx(module(windows).detach().numpy(), abs=1e-4)
    assert predicted.std() > 0.01


def test_whole_regions_are_masked():
    with seeded(0):
        regions = mask_regions(torch.ones(200, 2 * REGIONS, 3 * REGIONS)).reshape(200, REGIONS, 2, REGIONS, 3)
    assert torch.equal(regions.amin(dim=(2, 4)), regions.amax(dim=(2, 4)))
    assert float(regions.mean()) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("method", ["gan", "dcgan", "rtdg"])
def test_generated_windows_keep_the_shape_the_variety_and_the_physics(method):
    load = np.random.default_rng(0).uniform(1, 3, (100, 1))
    ramp = load * np.arange(10)
    real = np.stack([ramp, np.broadcast_to(load, ramp.shape), np.full(ramp.shape, 7.0)], axis=2)
    made = generate(real, 200, method, updates=150)
    assert made.shape == (200, 10, 3)
    assert made[..., 0].mean(axis=0) == pytest.approx(ramp.mean(axis=0), abs=2)
    assert made[:, -1, 0].std() == pytest.approx(ramp[:, -1].std(), rel=0.35)
    assert np.corrcoef(made[:, -1, 0], made[..., 1].mean(axis=1))[0, 1] > 0.8
    assert np.all(made[..., 2] == 7)
