"""Find the hard candidates among very many, with the networks as they stand.

Training notes each candidate's error as it goes. With thousands of pictures it would meet each only about once, and so
learn mostly from easy ones. Detection's integer engine looks at a candidate in a tenth of the time.
"""

import numpy as np

from vj.detection.cropping import Octaves
from vj.detection.network import Inference
from vj.kernels.verdicts import FIRST_CLASS, FIT, NEAR
from vj.model.verifier import Verifier
from vj.parallel import Workers
from vj.training.verifier.geometry import Array
from vj.training.verifier.recipe import MERGING
from vj.training.verifier.sampling import HardBoxes, Numbers, Sampler, errors_of


def mine(sampler: Sampler, pictures: Numbers, verifier: Verifier, candidates: HardBoxes, workers: Workers) -> None:
    """Renew the corrections and errors of the candidates in some of the sampler's pictures."""
    screen, judge = Inference(verifier.screen), Inference(verifier.judge)

    def look(network: Inference, picture: int, numbers: Numbers) -> Array:
        boxes = candidates.boxes[numbers].astype(np.float64)
        verdicts = np.empty((len(boxes), FIRST_CLASS))
        network.look(Octaves(sampler.octaves.pixels, sampler.octaves.places[picture:]), boxes, verdicts)
        candidates.errors[numbers] = errors_of(verdicts[:, NEAR], verdicts[:, FIT], sampler.targets(picture, boxes))
        return verdicts

    def mine_picture(picture: int) -> None:
        proposals = sampler.proposals_of(picture)
        screened = look(screen, picture, proposals)
        corrections = proposals + 1
        candidates.boxes[corrections] = screened[:, :4]
        candidates.errors[corrections] = 0
        look(judge, picture, corrections[screened[:, NEAR] >= MERGING.least_near])

    for _ in workers.map(mine_picture, pictures.tolist()):
        pass
