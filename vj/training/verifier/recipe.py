"""All that is decided before the verifier trains. With the data and the seed, it settles every byte of the result."""

from msgspec import Struct


class Augmentation(Struct, frozen=True):
    """How crops are varied. A `*_share` is the share of crops that get the change."""

    mirror: bool = True
    flip: bool = False
    """Upside down."""
    transpose: bool = False
    """With the two above, this gives all quarter turns."""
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


class Recipe(Struct, frozen=True):
    """The network's shape, and how it learns."""

    steps: int
    crop: tuple[int, int] = (48, 48)
    context: float = 0.5
    layers: tuple[tuple[int, int], ...] = ((16, 2), (32, 2), (48, 2), (64, 2), (64, 1), (96, 0))
    """The channels and stride of each hidden layer."""
    augmentation: Augmentation = Augmentation()
    shards: int = 4
    shard_size: int = 32
    rate: float = 0.03
    adam_rate: float = 0.005
    decay: float = 0.05
    object_share: float = 0.45
    """Of a batch, the share that is jittered true boxes."""
    random_share: float = 0.1
    """The share that is random boxes. The rest are proposals and their corrections."""
    class_balance: float = 0.5
    """An object is drawn in proportion to the size of its class to the power of minus this."""
    box_weight: float = 1.0
    error_floor: float = 0.01
    proposals: int = 128
    """How many of a picture's proposals the detector hands to the verifier."""
    finishes_on_all: bool = True
