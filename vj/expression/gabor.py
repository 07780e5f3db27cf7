"""A face as planes of Gabor responses, each cut into 16 levels.

A Gabor filter is a wave under a Gaussian. Its even (cosine) half answers to lines of its wavelength and orientation,
its odd (sine) half to edges, and the magnitude of the two to either.
"""

import functools
import itertools

import cv2
import numpy as np
from numpy.typing import NDArray

from vj.formats.images import Pixels

SIDE = 128
LEVELS = 16
_WAVELENGTHS = (4.0, 6.5, 10.0, 16.0)
_ORIENTATIONS = 8
PLANES = 1 + 3 * len(_WAVELENGTHS) * _ORIENTATIONS
"""Grey, then every filter's even response, odd response and magnitude."""


def evenly_lit(face: Pixels) -> NDArray[np.float32]:
    """With the local mean and contrast taken out, so that values lie mostly between -2 and 2."""
    reach = len(face) // 12 | 1  # Odd, so that the blur has a centre.

    def smooth(plane: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.asarray(cv2.blur(cv2.blur(plane, (reach, reach)), (reach, reach)), np.float32)

    logarithm = np.log(face.astype(np.float32) + 12)
    detail = logarithm - smooth(logarithm)
    power = smooth(detail * detail).clip(min=0)
    return (detail / np.sqrt(power + 0.3 * power.mean() + 1e-5)).astype(np.float32)


@functools.cache
def _spectra() -> NDArray[np.complex64]:
    """(filters, SIDE, SIDE): the Fourier transform of each filter, as even + i odd."""
    filters = []
    for wavelength, angle in itertools.product(_WAVELENGTHS, np.arange(_ORIENTATIONS) * np.pi / _ORIENTATIONS):
        wave = _gabor(wavelength, angle, phase=0) + 1j * _gabor(wavelength, angle, phase=np.pi / 2)
        filters.append(wave / np.abs(wave).sum())
    return np.fft.fft2(np.fft.ifftshift(filters, axes=(1, 2))).astype(np.complex64)


def _gabor(wavelength: float, angle: float, phase: float) -> NDArray[np.float64]:
    size = (SIDE + 1, SIDE + 1)  # OpenCV makes only odd sizes.
    kernel = cv2.getGaborKernel(size, sigma=0.4 * wavelength, theta=angle, lambd=wavelength, gamma=1.0, psi=phase)
    return np.asarray(kernel[:-1, :-1], np.float64)


def response_planes(face: Pixels) -> Pixels:
    """(PLANES, SIDE, SIDE) of values below LEVELS, from a face cut SIDE wide."""
    grey = evenly_lit(face)
    spectrum = np.fft.fft2(grey).astype(np.complex64)
    planes = np.empty((PLANES, SIDE, SIDE), np.uint8)
    planes[0] = (grey * 64 + 128).clip(0, 255)
    for number, filter_spectrum in enumerate(_spectra()):
        # A product of spectra is a convolution. OpenCV takes complex numbers as two channels.
        product = (spectrum * filter_spectrum).view(np.float32).reshape(SIDE, SIDE, 2)
        even, odd = cv2.split(cv2.idft(product, flags=cv2.DFT_SCALE))
        first = 1 + 3 * number
        planes[first] = _as_bytes(even, scale=300, zero=127.5)
        planes[first + 1] = _as_bytes(odd, scale=300, zero=127.5)
        planes[first + 2] = _as_bytes(cv2.magnitude(even, odd), scale=450, zero=0)
    return planes // np.uint8(256 // LEVELS)


def _as_bytes(plane: cv2.typing.MatLike, scale: float, zero: float) -> cv2.typing.MatLike:
    """plane x scale + zero, rounded and clipped in one pass."""
    return cv2.addWeighted(plane, scale, plane, 0, zero, dtype=cv2.CV_8U)
