import pytest
import torch

from curation.core.ages import AgeRanges
from curation.core.formats.modelcard import ModelCard
from curation.core.networks import Network
from curation.core.vision.framing import Preprocessing
from curation.training.ages import age_head, quantile
from curation.training.export import export, write
from curation.training.interval import Spread, calibrated

YEARS = torch.arange(101.0)


def estimates(claimed_error, true_error, rows, seed):
    """Logits that claim one error, their medians, and true ages that have another."""
    random = torch.Generator().manual_seed(seed)
    centres = 30 + 30 * torch.rand(rows, generator=random)
    logits = -0.5 * ((YEARS - centres[:, None]) / claimed_error) ** 2
    truth = (centres + true_error * torch.randn(rows, generator=random)).round()
    return logits, quantile(logits.softmax(1), 0.5), truth


@pytest.mark.parametrize("claimed_error", [2, 5, 8])
def test_a_calibrated_interval_holds_nine_in_ten_new_ages(claimed_error):
    spread = calibrated(*estimates(claimed_error, 5, 2000, seed=0))
    logits, age, truth = estimates(claimed_error, 5, 4000, seed=1)
    low, high = spread(logits, age)[0].T
    assert ((low <= truth) & (truth <= high)).float().mean() == pytest.approx(0.9, abs=0.02)
    assert (high - low).mean() == pytest.approx(2 * 1.645 * 5, rel=0.06)


def test_an_interval_that_no_temperature_mends_is_widened_and_says_so(caplog):
    assert not calibrated(*estimates(2, 5, 500, seed=0)).added_years
    assert not caplog.text
    spread = calibrated(*estimates(0.1, 8, 2000, seed=0))
    logits, age, truth = estimates(0.1, 8, 4000, seed=1)
    low, high = spread(logits, age)[0].T
    assert ((low <= truth) & (truth <= high)).float().mean() == pytest.approx(0.9, abs=0.02)
    assert f"widened by {spread.added_years} years" in caplog.text


def test_the_distribution_is_calibrated_without_the_intervals_margin():
    logits, age, truth = estimates(1, 3, 3000, seed=0)
    _, chances = calibrated(logits, age, truth)(logits, age)
    deviations = (chances * (YEARS - age[:, None]) ** 2).sum(1).sqrt()
    assert deviations.mean() == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize("loss", ["soft", "index", "l1", "mse", "range", "decade"])
def test_every_age_loss_gives_a_distribution_and_an_interval_around_its_age(loss):
    head = age_head(loss, AgeRanges.parse("3-17,30-64,65+"))
    output = 3 * torch.randn(50, head.size, generator=torch.Generator().manual_seed(0))
    age = head(output)
    interval, chances = Spread(1.3)(head.year_logits(output), age)
    assert chances.shape == (50, 101)
    assert torch.allclose(chances.sum(1), torch.ones(50))
    assert ((interval[:, 0] <= age) & (age <= interval[:, 1])).all()


class HeadAlone(torch.nn.Module):
    def __init__(self, loss):
        super().__init__()
        self.head = age_head(loss, AgeRanges.parse("3-17,30-64,65+"))
        self.spread = Spread(1.3)

    def forward(self, output):
        age = self.head(output)
        return age, *self.spread(self.head.year_logits(output), age)


@pytest.mark.parametrize("loss", ["l1", "range"])
def test_the_other_heads_intervals_survive_the_export(loss, tmp_path):
    model = HeadAlone(loss)
    output = 3 * torch.randn(50, model.head.size, generator=torch.Generator().manual_seed(0))
    card = ModelCard("face", Preprocessing(8, 8), "0+")
    graph = export(model, output[:5], ["age", "age_interval", "age_distribution"])
    write(graph, card, tmp_path / "m.onnx")
    for got, wanted in zip(
        Network(tmp_path / "m.onnx").run(output.numpy()), model(output), strict=True
    ):
        assert got == pytest.approx(wanted.numpy(), abs=0.01)
