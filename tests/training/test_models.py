"""The shapes and parameter counts that the papers print."""

from contextlib import suppress

import onnx
import pytest
import torch
from torch import nn

from curation.core.ages import AgeRanges
from curation.core.errors import DataError, UsageError
from curation.core.formats.modelcard import ModelCard
from curation.core.labels import AGE, GENDER
from curation.core.vision.framing import Preprocessing
from curation.training import models
from curation.training.ages import age_head
from curation.training.machine import memory_format
from curation.training.models import about_weights, pretrained_weights
from curation.training.network import LabelNetwork
from curation.training.settings import TrainSettings, resolve

SIZE = Preprocessing(75, 75)


def network(**options):
    settings = resolve("face", SIZE, {"age", "gender"}, 1000, options)
    labels = [label for label in (AGE, GENDER) if label.name in settings.labels]
    return LabelNetwork(settings, labels, SIZE, AgeRanges.parse(), load=False).eval()


def traced(model):
    """The output shapes of the model's own convolutions and poolings, and its dense layers."""
    shapes = []
    for layer in model.features.children():
        if isinstance(layer, nn.Conv2d | nn.MaxPool2d):
            layer.register_forward_hook(
                lambda _, __, output: shapes.append(tuple(output.shape[1:]))
            )
    model(torch.zeros(1, 75, 75, 3, dtype=torch.uint8))
    layers = (x for x in (*model.hidden, model.output) if not isinstance(x, nn.ReLU))
    return shapes, [
        layer.p if isinstance(layer, nn.Dropout) else layer.out_features for layer in layers
    ]


@pytest.mark.parametrize(
    ("options", "shapes", "head"),
    [
        (
            {"model": "yolox-face-gender"},
            [(256, 9, 6), (256, 4, 3), (512, 3, 2), (512, 1, 1)],
            [512, 512, 256, 256, 1],
        ),
        (
            {"model": "yolox-face-age"},
            [(512, 9, 6), (512, 4, 3), (1024, 3, 2), (1024, 1, 1), (2048, 1, 1)],
            [512, 512, 512, 1],
        ),
        (
            {"model": "yolox-body-gender"},
            [(256, 31, 12), (256, 15, 6), (512, 14, 5), (512, 7, 2), (1024, 6, 1)],
            [512, 0.5, 256, 0.5, 128, 0.5, 1],
        ),
        (
            {"model": "body-cnn", "task": "gender"},
            [
                (64, 248, 98),
                (64, 124, 49),
                (128, 122, 47),
                (128, 61, 23),
                (256, 59, 21),
                (256, 29, 10),
            ],
            [256, 0.3, 64, 1],
        ),
        (
            {"paper": True, "task": "age"},
            [(64, 28, 28), (64, 14, 14), (64, 10, 10), (64, 5, 5)],
            [256, 0.5, 10],
        ),
        (
            {"paper": True, "task": "age", "kernels": "7,3"},
            [(64, 26, 26), (64, 13, 13), (64, 11, 11), (64, 5, 5)],
            [256, 0.5, 10],
        ),
    ],
    ids=["Tables 1, 2", "Tables 3, 4", "Tables 7, 8", "Tables 9, 10", "DCNN", "DCNN 7, 3"],
)
def test_a_papers_model_has_the_printed_shapes(options, shapes, head):
    assert traced(network(**options)) == (shapes, head)


@pytest.mark.parametrize(
    ("model", "head", "dropout", "layers"),
    [
        ("resnet50", "512,512,512", 0, [512, 512, 512, 1]),
        ("mobilenetv2", "1024,512,256", 0.5, [1024, 0.5, 512, 0.5, 256, 0.5, 1]),
    ],
    ids=["Tables 5, 15", "Table 6"],
)
def test_a_backbone_takes_the_thesiss_dense_heads(model, head, dropout, layers):
    assert (
        traced(network(model=model, head=head, dropout=dropout, task="age", age_loss="l1"))[1]
        == layers
    )


@pytest.mark.parametrize(
    ("name", "printed"),
    {
        "mobilenetv2": 2_257_984,
        "vgg16": 14_714_688,
        "vgg19": 20_024_384,
        "convnext_base": 87_566_464,
        "convnext_large": 196_230_336,
        "tf_efficientnetv2_l": 117_746_848,
        "inception_resnet_v2": 54_336_736,
        "resnetv2_50": 23_564_800,
        "resnetv2_101": 42_626_560,
        "resnetv2_152": 58_331_648,
    }.items(),
)
def test_a_backbone_has_table_14s_parameters(name, printed):
    with torch.device("meta"):
        features = models.build(
            TrainSettings(model=name, task="age", epochs=1, pretrained=False)
        ).features
    with_statistics = sum(
        value.numel() for value in features.state_dict().values() if value.ndim
    )  # as Keras counts
    assert with_statistics == pytest.approx(printed, rel=1e-3)


@pytest.mark.parametrize(("width", "features"), [(1.3, 1664), (1.4, 1792), (1.5, 1920)])
def test_mobilenet_comes_in_the_thesiss_widths(width, features):
    assert (
        network(model="mobilenetv2", width=width, pretrained=False).output.in_features == features
    )


def test_mobilenetv2_is_small_and_its_first_stages_do_not_change():
    model = network(model="mobilenetv2").train()
    assert sum(parameter.numel() for parameter in model.parameters()) < 5e6
    blocks = model.features.blocks
    assert [(x[0].bn1.training, x[0].bn1.weight.requires_grad) for x in blocks[2:4]] == [
        (False, False),
        (True, True),
    ]


def test_the_compact_network_standardises_yuv_by_train():
    model, images = network(paper=True), torch.randint(256, (64, 75, 75, 3), dtype=torch.uint8)
    model.take_statistics(images)
    assert model.mean.tolist() == pytest.approx([0.5, 0, 0], abs=0.01)
    assert model._views(images)[0].std(dim=(0, 2, 3)).tolist() == pytest.approx([1, 1, 1], abs=0.01)


@pytest.mark.parametrize(
    ("crops", "views"), [("whole", 1), ("flip", 2), ("centre", 1), ("five", 5)]
)
def test_test_time_crops(crops, views):
    seen = network(paper=True, crops=crops)._views(torch.zeros(1, 75, 75, 3, dtype=torch.uint8))
    assert [view.shape for view in seen] == [(1, 3, 32, 32)] * views


@pytest.mark.parametrize("loss", ["soft", "l1", "mse", "cross-entropy", "index", "range", "decade"])
def test_a_band_is_learnt_as_an_interval(loss):
    head = age_head(loss, AgeRanges.parse())

    def cost(age):
        """Of an output that has been fitted to this age, when the label is 20 to 50."""
        output = torch.zeros(1, head.size, requires_grad=True)
        optimizer, exact = (
            torch.optim.Rprop([output], step_sizes=(1e-6, 1)),
            torch.tensor([float(age)]),
        )
        for _ in range(100):
            optimizer.zero_grad()
            head.loss(output, exact, exact).backward()
            optimizer.step()
        assert head(output).item() == pytest.approx(
            age, abs=5 if loss in ("range", "decade") else 1
        )
        return head.loss(output, torch.tensor([20.0]), torch.tensor([50.0])).item()

    assert max(cost(30), cost(40)) < 0.1 < 1 < cost(75)


def test_a_missing_label_is_masked_not_filled():
    model, nan = network(model="compact", crops="whole"), torch.tensor([torch.nan] * 2)
    batch = {
        "image": torch.randint(256, (2, 75, 75, 3), dtype=torch.uint8),
        "age_min": nan,
        "age_max": nan,
    }
    model({**batch, "female": torch.tensor([1, torch.nan])}).backward()
    assert not model.output.weight.grad[:-1].any()
    assert model.output.weight.grad[-1].abs().sum() > 0
    assert model({**batch, "female": nan}) == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "compcat"}, 'Did you mean "compact"'),
        ({"model": "mobilenetv2", "width": 1.3}, "--no-pretrained"),
        ({"model": "body-cnn", "input_size": "8"}, "cannot take pictures"),
        ({"model": "compact", "freeze": 8}, "would do nothing"),
        ({"task": "detect"}, "go with scenes"),
    ],
)
def test_a_model_that_cannot_be_built_says_why(options, cause):
    with pytest.raises(UsageError, match=cause):
        network(**options)


@pytest.mark.parametrize(("model", "stride"), [("vgg11", 8), ("resnet18", 2)])
def test_a_backbone_whose_stage_ends_in_an_activation_can_be_frozen(model, stride):
    first, *_, last = network(model=model, freeze=stride).features.parameters()
    assert (first.requires_grad, last.requires_grad) == (False, True)


@pytest.mark.parametrize("options", [{}, {"width": 1}])
def test_mobilenetv2_by_its_short_name_has_the_same_recipe(options):
    named = resolve("body", SIZE, {"gender"}, 1000, {"model": "mobilenetv2", **options})
    assert named == resolve("body", SIZE, {"gender"}, 1000, {"model": "mobilenetv2_100"})


def test_a_wider_mobilenetv2_has_that_recipe_too():
    wider = resolve("face", SIZE, {"age"}, 1000, {"model": "mobilenetv2", "width": 1.4})
    assert (wider.freeze, wider.input_size, wider.learning_rate) == (8, "96x96", 2e-3)


def test_weights_that_are_not_on_the_hub_are_refused_in_words():
    with pytest.raises(UsageError, match=r"no safetensors weights.*--no-pretrained"):
        models.build(TrainSettings(model="gcvit_xxtiny", task="age", epochs=1))


def test_only_a_model_that_would_crash_does_without_channels_last():
    cpu = torch.device("cpu")
    assert memory_format(network(), cpu) == torch.channels_last
    assert memory_format(network(model="mobileone_s0"), cpu) == torch.contiguous_format


def test_nothing_is_channels_last_on_mps():
    model = network()
    assert memory_format(model, torch.device("mps")) == torch.contiguous_format
    given = []
    model.features.register_forward_pre_hook(lambda _, inputs: given.append(inputs[0]))
    # "meta" stands in: it is neither a CPU nor CUDA, and keeps strides.
    views = torch.zeros(2, *model.size, 3, device="meta").permute(0, 3, 1, 2)
    with suppress(RuntimeError):  # autocast knows no such device
        model.to("meta")._raw(views)
    assert given[0].is_contiguous()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"model": "convnextv2_atto"}, "cc-by-nc-4.0: NOT for commercial use"),
        ({"model": "convnext_atto"}, "(apache-2.0;"),
        ({"model": "resnet50.fb_swsl_ig1b_ft_in1k"}, "NOT for commercial use"),
        ({"model": "mobilenetv2", "width": 1.4}, "mobilenetv2_140"),
        ({"model": "mobileone_s0"}, "mobileone-license, which may forbid commercial use"),
    ],
)
def test_starting_weights_are_named_with_their_terms(options, words):
    assert words in pretrained_weights(TrainSettings(task="age", epochs=1, **options))


def test_a_users_file_passes_on_the_terms_that_it_carries(tmp_path):
    graph = onnx.helper.make_model(onnx.helper.make_graph([], "empty", [], []))
    path = tmp_path / "model.onnx"
    settings = TrainSettings(model="yolox-nano", task="detect", epochs=1, weights=str(path))
    onnx.save(graph, path)
    assert "terms are not known" in pretrained_weights(settings)
    about = {"pretrained_weights": "theirs (cc-by-nc-4.0)", "sources": [{"title": "CrowdHuman"}]}
    card = ModelCard("scene", Preprocessing(8, 8), "0+", about=about)
    onnx.helper.set_model_props(graph, card.to_metadata())
    onnx.save(graph, path)
    assert "theirs (cc-by-nc-4.0)" in pretrained_weights(settings)
    assert about_weights(settings)["sources"] == about["sources"]


def test_the_default_length_grows_with_the_root_of_the_rows():
    epochs = [resolve("face", SIZE, {"age"}, rows, {}).epochs for rows in (200, 60_000, 10**8)]
    assert epochs == [30, 3, 1]


def test_the_default_face_model_is_small_and_only_its_first_stage_is_frozen():
    parameters = list(network().parameters())
    assert sum(each.numel() for each in parameters) < 1_200_000
    assert 0 < sum(each.numel() for each in parameters if not each.requires_grad) < 150_000


def test_another_network_in_the_embedders_files_is_refused_in_words():
    with pytest.raises(DataError, match=r"not Intel's float16 files.*--model mobilenetv2"):
        models.build(resolve("face", SIZE, {"age"}, 1000, {}))
