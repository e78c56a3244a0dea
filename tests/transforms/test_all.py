"""What holds for every transform."""

import pickle

import numpy as np
import pytest
from PIL import Image
from transforms import cases

import zoospore.dataset as ds
from zoospore.dataset import transforms, vision

RANDOM = [
    "vision.RandomCrop(9, 2)",
    "vision.RandomResizedCrop(9)",
    "vision.RandomResize(9)",
    "vision.RandomHorizontalFlip()",
    "vision.RandomVerticalFlip()",
    "vision.RandomRotation(30)",
    "vision.RandomAffine(10, (-0.1, 0.1), (0.9, 1.1), 5)",
    "vision.RandomPerspective()",
    "vision.RandomColorAdjust(0.4, 0.4, 0.4, 0.1)",
    "vision.RandomColor()",
    "vision.RandomSharpness()",
    "vision.RandomLighting()",
    "vision.RandomSolarize()",
    "vision.RandomPosterize((1, 8))",
    "vision.RandomInvert()",
    "vision.RandomErasing(value='random')",
    "vision.CutOut(5)",
    "vision.AutoAugment()",
    "vision.AutoAugment(vision.AutoAugmentPolicy.CIFAR10, Inter.BILINEAR)",
    "vision.AutoAugment(vision.AutoAugmentPolicy.SVHN, fill_value=7)",
    "vision.RandAugment()",
    "vision.TrivialAugmentWide()",
    "vision.UniformAugment([vision.Invert(), vision.Equalize()])",
    "vision.RandomSelectSubpolicy([[(vision.Invert(), 0.5)], [(vision.Equalize(), 1)]])",
    "transforms.RandomApply([vision.Invert()])",
    "transforms.RandomChoice([vision.Invert(), vision.Equalize()])",
    "transforms.RandomOrder([vision.Invert(), vision.Solarize(100)])",
    "audio.MaskAlongAxisIID(9, 0.0, 1)",
]


@pytest.mark.parametrize(("source", "names"), [case[:2] for case in cases.CASES if "lambda" not in case[0]])
def test_a_pickled_transform_gives_the_same_and_leaves_its_input_alone(source, names):
    transform = cases.built("zoospore", source)
    for name in names.split():
        given = [column.copy() for column in cases.columns(name)]
        outputs, again = transform(*given), cases.results(pickle.loads(pickle.dumps(transform)), name)
        for output, (_, expected) in zip(
            outputs if type(outputs) is tuple else [outputs], again, strict=True
        ):
            np.testing.assert_array_equal(output, expected)
        for after, before in zip(given, cases.columns(name), strict=True):
            np.testing.assert_array_equal(after, before)


@pytest.mark.parametrize("source", RANDOM)
def test_random_transforms_vary_and_follow_the_seed(source):
    transform = cases.built("zoospore", source)

    def drawn(seed):
        ds.config.set_seed(seed)
        return [transform(cases.RGB).tobytes() for _ in range(12)]

    assert drawn(3) == drawn(3) != drawn(4)
    assert len(set(drawn(3))) > 1


def test_transforms_draw_nothing_from_the_global_generator():
    np.random.seed(0)
    for source in RANDOM:
        cases.built("zoospore", source)(cases.RGB)
    assert np.random.random() == np.random.RandomState(0).random()


@pytest.mark.parametrize("to_pil", [False, True])
def test_an_image_pipeline_is_the_same_with_any_number_of_workers(to_pil):
    steps = [
        vision.Decode(to_pil),
        vision.RandomResizedCrop(8),
        vision.RandomHorizontalFlip(),
        vision.ToTensor(),
        vision.Normalize([0.5], [0.2], is_hwc=False),
    ]

    def batches(workers):
        ds.config.set_seed(1)
        rows = ds.GeneratorDataset([(cases.INPUTS["jpeg"],)] * 6, ["image"], shuffle=False)
        rows = rows.map(steps, num_parallel_workers=workers).batch(3)
        return np.array([image for (image,) in rows.create_tuple_iterator(output_numpy=True)])

    alone = batches(1)
    assert (alone.shape, alone.dtype) == ((2, 3, 3, 8, 8), np.float32)
    assert not np.array_equal(alone[0], alone[1])
    np.testing.assert_array_equal(alone, batches(2))


def test_a_device_is_a_wish():
    resize = vision.Resize(5)
    assert resize.device("Ascend") is resize
    with pytest.raises(ValueError, match="device_target"):
        resize.device("TPU")


def test_users_derive_from_the_bases():
    class Doubled(transforms.PyTensorOperation):
        def __init__(self):
            super().__init__()

        def _execute_py(self, img):
            return img * 2

    assert transforms.Compose([Doubled(), transforms.TypeCast(np.float32)])(np.array(2)) == 4


def test_the_older_modules_keep_their_conventions():
    from zoospore.dataset.vision import c_transforms, py_transforms

    assert c_transforms.Rescale is vision.Rescale
    assert isinstance(c_transforms.Resize(5)(py_transforms.Decode()(cases.INPUTS["png"])), np.ndarray)
    np.testing.assert_array_equal(c_transforms.Decode(rgb=False)(cases.INPUTS["png"]), cases.RGB[..., ::-1])
    assert py_transforms.Normalize([1, 2], [1, 2])(np.zeros((2, 1, 3))).tolist() == [[[-1] * 3]] * 2
    assert (py_transforms.Cutout(4)(np.ones((3, 4, 4))).std(0) == 0).all()


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("vision.Resize(0)", ValueError, "at least 1"),
        ("vision.Resize(2.5)", TypeError, "must be an int"),
        ("vision.Resize(5, 'linear')", TypeError, "interpolation"),
        ("vision.Resize(5)(np.zeros(9, np.uint8))", RuntimeError, "Decode"),
        ("vision.Resize(5)(np.zeros((0, 3, 3)))", RuntimeError, "empty"),
        ("vision.Resize(5)(None)", TypeError, "PIL image"),
        ("vision.RandomCrop(5)(np.zeros((4, 9)))", RuntimeError, "pad_if_needed"),
        ("vision.RandomCrop(2)(np.zeros((4, 9)), np.zeros((4, 8)))", RuntimeError, "one size"),
        ("vision.Crop((3, 0), 2)(np.zeros((4, 9)))", RuntimeError, "does not fit"),
        ("vision.Pad(1, 256)", ValueError, "fill_value"),
        ("vision.RandomHorizontalFlip(2)", ValueError, "prob"),
        ("vision.RandomResizedCrop(4, (0.9, 0.1))", ValueError, "min, max"),
        ("vision.Normalize([1], [0])", ValueError, "positive"),
        ("vision.Normalize([1] * 3, [1] * 3)(np.zeros((3, 4, 4)))", RuntimeError, "is_hwc"),
        ("vision.Grayscale()(np.zeros((4, 4, 3)))", TypeError, "ToPIL"),
        ("vision.Equalize()(np.zeros((4, 4, 3)))", RuntimeError, "uint8"),
        ("vision.ToPIL()(np.zeros((4, 4, 3)))", TypeError, "uint8"),
        ("vision.ResizeWithBBox(2)(np.zeros((4, 4)), np.array([[2, 2, 3, 1]]))", RuntimeError, "not within"),
        ("vision.MixUpBatch()(np.zeros((2, 4, 4, 3)), np.zeros(2))", RuntimeError, "OneHot"),
        ("transforms.Compose([])", ValueError, "empty"),
        ("transforms.Compose([3])", TypeError, "callable"),
        ("transforms.Compose([abs])()", RuntimeError, "nothing to transform"),
        ("transforms.OneHot(3)(np.array(3))", RuntimeError, "out of range"),
        ("transforms.Fill('a')(np.zeros(2))", RuntimeError, "does not go"),
        ("transforms.Slice(5)(np.zeros(2))", RuntimeError, "out of bounds"),
        ("text.Lookup(text.Vocab.from_list(['a']))('b')", RuntimeError, "unknown_token"),
        ("text.ToNumber(ms.uint8)('-1')", RuntimeError, "out of the range"),
        ("text.WhitespaceTokenizer()(np.zeros(1))", RuntimeError, "strings"),
        ("audio.Spectrogram(8, center=False)(np.zeros(5))", RuntimeError, "no frame"),
        ("audio.MelScale()(np.zeros((9, 9)))", RuntimeError, "201 frequencies"),
        ("audio.Angle()(np.zeros(3))", RuntimeError, "size 2"),
    ],
)
def test_mistakes_are_explained(source, error, message):
    with pytest.raises(error, match=f"For '.*{message}"):
        cases.built("zoospore", source)


def test_compose_gives_an_array_for_a_users_image_but_not_inside_a_pipeline():
    pixels = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
    as_image = transforms.Compose([Image.fromarray])
    assert isinstance(as_image(pixels), np.ndarray)
    assert isinstance(transforms.Compose([vision.ToPIL(), lambda image: image])(pixels), Image.Image)
    rows = ds.NumpySlicesDataset(pixels[None], ["image"]).map([as_image, lambda image: image.rotate(180)])
    np.testing.assert_array_equal(next(iter(rows))[0].asnumpy(), pixels[::-1, ::-1])
