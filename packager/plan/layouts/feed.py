"""The layout of an input that is fed by rows."""

from packager.plan.layouts.definition import Layout


class FeedLayout(Layout, id=51, name="feed"):
    """The first layer of an image with the feature Rows. Its output is the model's input, of any type, as a ring.

    The program writes those rows, at this layer's pace. Its own kernel makes the self-test's input in their place.

    Its input is seven int32 of state, which say how far a frame has come. For a picture, its scratch holds two bytes
    for each colour of each pixel of a row.
    """
