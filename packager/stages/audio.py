"""The front end of a model that listens, and a wake word's decision. `packager/audio/` does the work."""

from dataclasses import replace
from typing import TYPE_CHECKING

from packager.audio.wake_word import with_decision
from packager.errors import InputError, UnsupportedError
from packager.graph.audio import Audio
from packager.graph.model import Graph
from packager.stages.options import StageOptions
from packager.stream.graphs import streamed

if TYPE_CHECKING:
    from packager.audio.settings import FrontEnd


def front_end_of(network: Graph, options: StageOptions) -> "FrontEnd | None":
    """The option overrules the one that the model's file names."""
    audio = network.meaning.audio
    if options.front_end and audio and not audio.front_end:
        raise InputError("The model takes samples, and makes its own spectrogram. Leave --front-end out.")
    return options.front_end or (audio.front_end if audio else None)


def add_audio(network: Graph, options: StageOptions) -> Graph:
    front_end = front_end_of(network, options)
    stated = network.meaning.audio
    if (front_end or stated) and options.image_scale:
        raise InputError("The model's input is audio, and --image-scale makes it a picture. Leave that out.")
    if front_end:
        graph = _with_front_end(network, front_end, options)
        audio = Audio(front_end.sample_rate, stated.wake_word if stated else None)
    elif stated and options.hop:
        from packager.audio.own_spectrogram import split_spectrogram

        stage, rest = split_spectrogram(network)
        graph = streamed(rest, options.hop, stage, keep_state=options.keep_state)
        audio = stated
    else:
        return network
    if audio.wake_word:
        graph = with_decision(graph, audio.wake_word)
    return replace(graph, meaning=replace(graph.meaning, audio=audio))


def _with_front_end(network: Graph, front_end: "FrontEnd", options: StageOptions) -> Graph:
    from packager.audio.front_end import clip_part, feature_window, frame_part, joined, takes_clips, window_part

    feature_window(network, front_end)  # which refuses a network that the front end does not suit
    if takes_clips(front_end):
        if options.hop:
            raise UnsupportedError(
                "The front end's center pads the ends of a whole clip, which a stream does not have. Leave --hop out, "
                "and give it one clip at a time; or set center = false, if the model was trained on longer recordings."
            )
        return joined(clip_part(network, front_end), network)
    stage = frame_part(front_end, network.inputs[0])
    if last_part := window_part(network, front_end):
        network = joined(last_part, network)
    return streamed(network, options.hop, stage, keep_state=options.keep_state)
