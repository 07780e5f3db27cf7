import numpy as np
import pytest

from vj.training.samples.augmentation import defocus, light_harshly, occlude


def views_of(window, count=400):
    """(views, 2 windows of each, height, width, planes)."""
    return np.tile(np.atleast_3d(window), (count, 2, 1, 1, 1))


@pytest.mark.parametrize("augment", [defocus, light_harshly, occlude])
def test_a_share_of_views_changes_and_each_as_a_whole(augment, rng):
    window = rng.integers(60, 200, (16, 20), np.uint8)
    views = views_of(window)
    augment(views, 0.3, rng)
    is_changed = (views != views_of(window)).any(axis=(1, 2, 3, 4))
    assert is_changed.mean() == pytest.approx(0.3, abs=0.07)
    assert np.array_equal(views[:, 0], views[:, 1])


def test_defocus_spreads_a_point_binomially(rng):
    window = np.zeros((15, 15), np.uint8)
    window[7, 7] = 255
    views = views_of(window)
    defocus(views, 1, rng)
    peaks = [round(255 * middle**2) for middle in (2 / 4, 6 / 16, 20 / 64, 70 / 256, 252 / 1024)]
    assert sorted(set(views[:, 0, 7, 7, 0].tolist()), reverse=True) == peaks


def test_occlusion_hides_one_side_and_spares_the_centre(rng):
    views = views_of(np.full((24, 24), 255, np.uint8))
    occlude(views, 1, rng)
    is_hidden = views[:, 0, :, :, 0] < 255
    assert not is_hidden[:, 11:13, 11:13].any()
    assert not (is_hidden[:, 0, 0] & is_hidden[:, -1, -1]).any()
    shares = is_hidden.mean(axis=(1, 2))
    assert 0.05 < shares.min() < shares.max() < 0.45


def test_harsh_light_raises_the_contrast_of_grey_alone(rng):
    window = rng.integers(100, 156, (24, 24, 3), np.uint8)
    views = views_of(window)
    light_harshly(views, 1, rng)
    assert (views[..., 1:] == window[..., 1:]).all()
    gains = views[:, 0, :, :, 0].std(axis=(1, 2)) / window[..., 0].std()
    assert 2 < np.median(gains) < 4
