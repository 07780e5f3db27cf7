"""All that is decided before the verifier trains. With the data and the seed, it settles every byte of the result."""

from msgspec import Struct


class Augmentation(Struct, frozen=True):
    """How crops are varied. A `*_share` is the share of crops that get the change."""

    mirror: bool = True
    turn_share: float = 0.0
    """Of crops, the share that may be upside down."""
    any_angle: bool = False
    """Whether those may be at any angle."""
    angle: float = 20.0
    """The greatest turn in degrees, for a square box."""
    shear: float = 0.08
    light: float = 1.0
    """Scales all changes of exposure."""
    colour: float = 1.0
    """Scales all changes of tint and saturation."""
    grey_share: float = 0.05
    cut_off_share: float = 0.1
    occlusion_share: float = 0.25
    background_share: float = 0.2
    blend_share: float = 0.2


class Design(Struct, frozen=True):
    """One network's shape, and what it learns from."""

    crop: tuple[int, int]
    context: float
    layers: tuple[tuple[int, int], ...]
    """The channels and stride of each hidden layer."""
    object_share: float = 0.45
    """Of a batch, the share that is jittered true boxes."""
    jitter: float = 0.22
    """The greatest deviation of their sizes, as a share."""
    correction_share: float = 0.0
    """Of the candidates in a batch, the share that is corrected boxes. The rest are proposals."""


SCREEN = Design((24, 24), 0.6, ((16, 2), (32, 2), (48, 2), (64, 0)), object_share=0.35, jitter=0.3)
JUDGE = Design((48, 48), 0.4, ((16, 2), (32, 2), (48, 2), (64, 2), (64, 1), (96, 0)), correction_share=0.85)


class Recipe(Struct, frozen=True):
    """The two networks, and how they learn. Each step teaches both a batch of `shards` x `shard_size` crops."""

    steps: int
    screen: Design = SCREEN
    judge: Design = JUDGE
    augmentation: Augmentation = Augmentation()
    proposals: int = 128
    """How many of a picture's proposals the detector hands to the verifier."""
    shortlist: int = 32
    shards: int = 4
    shard_size: int = 32
    rate: float = 0.03
    adam_rate: float = 0.005
    decay: float = 0.05
    class_balance: float = 0.7
    """An object is drawn in proportion to the size of its class to the power of minus this."""
    crowd_balance: float = 0.0
    """The same for the number of objects in its picture."""
    finishes_on_all: bool = True
    """Whether the last rounds learn the held-out pictures too."""
    pool_pixels: float = 120e6
    """Pictures of so many pixels are held at a time."""
