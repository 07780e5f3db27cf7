"""All that is decided before the verifier trains. With the data and the seed, it settles every byte of the result."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from vj.model.network import Layer, Outputs, Side, Standardising
from vj.model.verifier import Merging

# A checkpoint holds its recipe, so each number has limits.
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1, le=100_000)]

# What every trained model stores.
STANDARDISING = Standardising(steps=32, deviation_floor=6, mean_unit=96)
OUTPUTS = Outputs(near=0, fit=1, offsets=2, classes=6, offset_unit=0.2, most_offset=1)
MERGING = Merging(
    same_proposal=0.5,
    same_box=0.6,
    same_object=0.45,
    least_near=0.08,
    least_score=0.002,
    least_agreement=0.05,
    free_votes=0.1,
    nested=0.75,
    nested_doubt=0.5,
    second_class=0.499,
)


class Augmentation(Struct, frozen=True):
    """How crops are varied. A `*_share` is the share of crops that get the change."""

    mirror: bool = True
    turn_share: Share = 0.0
    """Of crops, the share that may be upside down."""
    any_angle: bool = False
    """Whether those may be at any angle."""
    angle: Annotated[float, Meta(ge=0, le=360)] = 20.0
    """The greatest turn in degrees, for a square box."""
    shear: Share = 0.08
    light: Share = 1.0
    """Scales all changes of exposure."""
    colour: Share = 1.0
    """Scales all changes of tint and saturation."""
    grey_share: Share = 0.05
    dim_share: Share = 0.0
    defocus_share: Share = 0.0
    cut_off_share: Share = 0.1
    occlusion_share: Share = 0.25
    background_share: Share = 0.2
    blend_share: Share = 0.2


class Design(Struct, frozen=True):
    """One network's shape, and what it learns from."""

    crop: tuple[Side, Side]
    context: Share
    layers: Annotated[tuple[Layer, ...], Meta(min_length=1, max_length=16)]
    """All but the last, which has the outputs."""
    object_share: Annotated[float, Meta(ge=0.05, le=0.85)] = 0.45
    """Of a batch, the share that is jittered true boxes."""
    jitter: Annotated[float, Meta(ge=0.03, le=1)] = 0.22
    """The greatest deviation of their sizes, as a share."""
    correction_share: Share = 0.0
    """Of the candidates in a batch, the share that is corrected boxes. The rest are proposals."""

    def __post_init__(self) -> None:
        if any(layer.kind in ("depthwise", "sum") or layer.result != "rectified" for layer in self.layers):
            raise ValueError("only rectified convolutions, dense layers and joins can be learned")


def chain(*convolutions: tuple[int, int], dense: int) -> tuple[Layer, ...]:
    """3x3 convolutions with those channels and strides, and then a dense layer."""
    layers = [Layer("convolution", (n,), channels, 3, stride) for n, (channels, stride) in enumerate(convolutions)]
    return *layers, Layer("dense", (len(layers),), dense)


SCREEN = Design((24, 24), 0.6, chain((16, 2), (32, 2), (48, 2), dense=64), object_share=0.35, jitter=0.3)
JUDGE = Design((48, 48), 0.4, chain((16, 2), (32, 2), (48, 2), (64, 2), (64, 1), dense=96), correction_share=0.85)
LARGE_SCREEN = replace(SCREEN, context=0.4)
LARGE_JUDGE = replace(JUDGE, layers=chain((16, 2), (32, 2), (32, 1), (64, 2), (96, 2), dense=128))
"""These two see finer detail, which thousands of pictures can teach."""


class Recipe(Struct, frozen=True):
    """The two networks, and how they learn. Each step teaches both a batch of `shards` x `shard_size` crops."""

    steps: Annotated[int, Meta(ge=1, le=10_000_000)]
    screen: Design = SCREEN
    judge: Design = JUDGE
    augmentation: Augmentation = Augmentation()
    proposals: Count = 128
    """How many of a picture's proposals hold nearly all of its objects. Training draws on twice as many."""
    combinations: tuple[tuple[int, ...], ...] = ()
    shards: Annotated[int, Meta(ge=1, le=64)] = 4
    shard_size: Literal[32] = 32
    rate: Share = 0.03
    adam_rate: Share = 0.005
    decay: Share = 0.05
    class_balance: Share = 0.7
    """An object is drawn in proportion to the size of its class to the power of minus this."""
    crowd_balance: Share = 0.0
    """The same for the number of objects in its picture."""
    hardness: Annotated[float, Meta(ge=0, le=4)] = 0.6
    """Candidates are drawn in proportion to their errors to this power."""
    mined_share: Share = 0.0
    """Of a pool's pictures, the share whose candidates are all looked at when it is loaded."""
    part_share: Annotated[float, Meta(ge=0, le=0.2)] = 0.0
    """Of a batch, the share that is parts of objects, or far too much around them."""
    finishes_on_all: bool = True
    """Whether the last rounds learn the held-out pictures too."""
    pool_pixels: float = 120e6
    """Pictures of so many pixels are held at a time."""
    most_features: Annotated[int, Meta(ge=0, le=100_000_000)] = 0
    """So many crops' features may be held for an expert. With 0, none is trained."""
