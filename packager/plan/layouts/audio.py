"""Audio front ends, and the decision that a wake word was said."""

from packager.plan.layouts.definition import Layout, Unsigned
from packager.plan.layouts.elementwise import OutputLimits


class MicrofrontendLayout(Layout, id=58, name="microfrontend"):
    """TFLite Micro's microfrontend. The outputs are the features, of any integer type of up to 32 bits, and a uint32
    noise estimate for each band. The input is int16. Each row of it, one pixel wide, is a frame, and gives a row of
    features.

    A complex number is a word, with an int16 real part in its low half. The scratch holds `points` of them. The block
    holds these tables:

        int16 gain_curves[33][3]    by a noise estimate's bit length: the gain at the octave's start, slope, curvature
        uint16 log_corrections[129] log2(1 + x) - x in Q16, for x from 0 to 1
        int16 window[2 * points]    in Q12, and 0 past the frame's end
        uint16 places[points]       where each pair of samples lies before the first stage
        complex twiddles[points]    in Q15: for each stage but the first, for each butterfly of a group, its three
        complex split[points / 2]   for bins 1 and up
        uint16 slopes[points][2]    by bin, in Q12: its weight in the band that falls, and in the one that rises
        uint16 corners[bands + 2]   the bins at which the bands' triangles start, peak and end; padded to a word
    """

    points: Unsigned  # half the transform's length: a power of two, from 8 to 2048
    smoothing_bits: Unsigned  # the fraction bits of a noise estimate
    smoothing: tuple[Unsigned, Unsigned]  # in Q14, for even and odd bands
    min_signal_remaining: Unsigned  # in Q14
    pcan: bool
    snr_shift: Unsigned
    log: bool
    correction_bits: int  # a shift before the logarithm; a negative one goes right
    scale_shift: Unsigned  # the logarithm's fraction bits
    multiplier: Unsigned  # from a feature to steps of the output, with the shift
    shift: Unsigned
    limits: OutputLimits


class SpectrogramLayout(Layout, id=59, name="spectrogram"):
    """The float spectra of overlapping frames. Each row of the input, int16 or float and one pixel wide, is a signal.
    Each row of the output is a frame, signal after signal. A step reads the whole input.

    An even transform takes each two samples as one complex point, and an odd one takes each sample as a point. The
    scratch holds a complex float for each point, for one more, and for each unit of the largest radix. The block holds:

        float window[window_length]
        complex twiddles[points]          exp(-2 pi i k / points)
        complex split[points / 2 + 1]     -i exp(-2 pi i k / fft_length)
        uint16 places[points]             where each point lies before the first stage; padded to a word

    With bands, each then has uint16 first_bin, uint16 count and float weights[count]. Without, each bin is an output.
    """

    fft_length: Unsigned
    window_length: Unsigned
    frames: Unsigned  # of one signal
    step: Unsigned
    first: int  # where in the signal the first frame starts
    reflects: bool  # outside the signal lies its mirror image, and not zeros
    preemphasis: float
    magnitude: bool  # a bin is the root of its power
    has_bands: bool
    radices: tuple[Unsigned, ...]  # of the stages in turn; their product is the number of points


class WakeWordLayout(Layout, id=60, name="wake_word"):
    """Copies one uint8 score, and counts the times that the last scores added up to more than the threshold.

    The second output is the state, of uint32: the count, which mcupack_heard takes away; the scores since the last
    detection or reset, up to `pause`; and the last scores, oldest first. A detection clears all but the count.
    """

    threshold: Unsigned
    pause: Unsigned  # no detection comes before the score of this number
