"""The screen and the judge, which learn from the crops' pixels."""

import numpy as np

from vj.detection.cropping import Octaves
from vj.kernels.intake import take_in
from vj.kernels.network import Bytes
from vj.model.network import Network
from vj.model.network_plan import crop_tensor
from vj.model.network_table import intake_of
from vj.training.verifier.backpropagation import Architecture
from vj.training.verifier.learner import InputsOf, Learned, operations_of, with_outputs
from vj.training.verifier.recipe import OUTPUTS, STANDARDISING, Design
from vj.training.verifier.sampling import Samples


class FromScratch:
    """One of them."""

    def __init__(self, design: Design, class_count: int) -> None:
        self.design = design
        layers = with_outputs(design.layers, 1, class_count)
        self.architecture = Architecture([crop_tensor(design.crop)], 1 / STANDARDISING.steps, layers)
        self._intake = intake_of(design.context, STANDARDISING, self.architecture.inputs[0])

    def inputs(self, octaves: Octaves, samples: Samples) -> InputsOf:
        """The samples' crops, standardised as in detection."""

        def inputs_of(rows: slice) -> Bytes:
            crops = samples.crops(octaves, self.design.crop, rows)
            inputs = np.empty((len(crops), self.architecture.input_size), np.uint8)
            take_in(crops, self._intake, inputs.shape[1], inputs.ravel().view(np.int32))
            return inputs

        return inputs_of

    def network(self, learned: Learned) -> Network:
        """As a model stores it."""
        operations = tuple(operations_of(self.architecture, learned))
        return Network(self.design.crop, self.design.context, operations, OUTPUTS, STANDARDISING)
