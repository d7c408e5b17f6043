from dataclasses import replace

import numpy as np
import pytest
import torch

from forecasting.family import build_network
from forecasting.fitting import fit
from forecasting.gaussian.kriging import conditioned
from forecasting.objectives import surprise, training_loss
from forecasting.recipe import choose_recipe
from forecasting.record import Record
from forecasting.saving import load_model, save_model
from forecasting.series import UnsuitableData
from forecasting.supports import Cells
from forecasting.tasks import tasks_at

MODELS = ["gp", "sparse-gp", "deep-gp"]


def recipe_for(series, name, leads=(1, 2)):
    return choose_recipe(series, name=name, leads=leads, objective="likelihood", steps=30, seed=0)


def untrained(series, name, origins, leads=(1, 2)):
    series = series.load(0, len(series))
    recipe = recipe_for(series, name, leads)
    tasks = tasks_at(Record.of(series, recipe), recipe, np.array(origins))
    torch.manual_seed(0)
    network = build_network(recipe, tasks.levels.shape[1], tasks.others.shape[1])
    network.first_guess.fit([tasks], recipe.encode)
    return network, tasks


def noise(shape):
    return torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module", params=MODELS)
def model(request, data):
    return fit(data["counts"].load(0, 130), name=request.param, leads=(1, 2), steps=30, device=torch.device("cpu"))


def test_forecasts_beat_the_last_value_and_cover_what_happens(model, data):
    series, origins = data["counts"], np.arange(129, 148, 2)
    members = np.stack([found.sample(40, 0)[:, 0].numpy() for found in model.predict_each(series, origins)], 1)
    truth = series.values[origins + 1]
    crps = np.nanmean(abs(members - truth)) - 0.5 * abs(members[1:] - members[:-1]).mean()
    assert crps < 0.8 * np.nanmean(abs(series.values[origins] - truth))
    low, high = np.quantile(members, [0.05, 0.95], 0)
    assert 0.8 < ((low <= truth) & (truth <= high))[np.isfinite(truth)].mean() < 0.98
    assert (members == members.round()).all() and members.min() >= 0


def test_a_saved_model_gives_the_same_members(model, data, tmp_path):
    save_model(model, tmp_path / "model")
    again = load_model(tmp_path / "model", torch.device("cpu"))
    assert torch.equal(again.predict(data["counts"]).sample(5, 1), model.predict(data["counts"]).sample(5, 1))


def test_the_order_of_the_sites_does_not_matter(model, data, points_in_order):
    series, order = data["counts"], np.random.default_rng(0).permutation(24)
    shuffled = replace(
        series, values=series.values[:, order], support=points_in_order(order), population=series.population[order]
    )
    assert torch.allclose(model.predict(shuffled).mean(), model.predict(series).mean()[:, order], rtol=1e-3)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("kind", ["rain", "real"])
def test_every_weight_gets_a_gradient_and_the_targets_are_not_looked_at(name, kind, data):
    network, tasks = untrained(data[kind], name, [50, 70])
    raw, divergence = network(tasks, noise, posterior=True)
    training_loss(raw, divergence, tasks.target, network.recipe).backward()
    assert all(weight.grad.isfinite().all() and weight.grad.any() for weight in network.parameters())
    assert torch.equal(network(replace(tasks, target=tasks.target + 1), noise, posterior=True)[0], raw)


@pytest.mark.parametrize("name", MODELS[1:])
def test_over_the_whole_record_the_loss_is_the_variational_bound(name, data):
    network, tasks = untrained(data["real"], name, range(150), leads=(0,))
    raw, divergence = network(tasks, noise, posterior=True)
    layers = [layer for layer in (network.hidden, network.last) if layer]
    assert len(layers) == 1 + (name == "deep-gp")
    bound = surprise(raw, tasks.target, network.recipe).mean(0).sum() + sum(layer.divergence() for layer in layers)
    loss = training_loss(raw, divergence, tasks.target, network.recipe)
    assert (loss * tasks.target.isfinite().sum()).item() == pytest.approx(bound.item(), rel=1e-4)


def test_conditioning_and_its_gradient_are_those_of_the_textbook_formula():
    torch.manual_seed(0)
    factor = torch.randn(9, 12, dtype=torch.float64, requires_grad=True)
    values, seen = torch.randn(2, 6, dtype=torch.float64), [0, 2, 3, 5]
    values[0, [1, 4]] = values[1] = torch.nan
    joint = factor @ factor.T
    mean, explained = conditioned(joint[:6, :6], joint[:6, 6:], values)
    weights = joint[6:, seen] @ joint[seen][:, seen].inverse()
    pairs = (mean[0], weights @ values[0, seen]), (explained[0], (weights @ joint[seen, 6:]).diagonal())
    for found, expected in pairs:
        assert torch.allclose(found, expected)
        assert torch.allclose(*(torch.autograd.grad(x.sum(), factor, retain_graph=True)[0] for x in (found, expected)))
    assert not mean[1].any() and not explained[1].any()


def test_what_one_value_says_fades_with_distance_and_with_time(data):
    network, _ = untrained(data["real"], "gp", [50, 70])
    values = torch.full((1, 2, 30), torch.nan)
    values[0, -1, 0] = 1
    mean, variance = (part[0] for part in network.krige(values, Cells((1, 30))))
    assert all((mean.diff(dim=dim) < 0).all() and (variance[:, :9].diff(dim=dim) > 0).all() for dim in (0, 1))


def test_the_exact_process_refuses_a_large_grid_and_names_the_sparse_one(series_like):
    series = series_like(np.broadcast_to(np.float32(1), (30, 40, 40)), Cells((40, 40)), "real")
    with pytest.raises(UnsuitableData, match=r"5,000 points.*1,600 sites.*sparse-gp"):
        fit(series, name="gp", leads=(1, 2, 3))
