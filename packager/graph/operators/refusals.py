"""What to tell the owner of a model with an operator that has no rule."""

CONTROL_FLOW = ("IF", "WHILE", "CALL", "CALL_ONCE", "STABLEHLO_WHILE")


def refusal(kind: str) -> str:
    name = kind.removeprefix("CUSTOM:")
    if kind in CONTROL_FLOW:
        return "Control flow is not supported, except for a WHILE of a fixed length. Export the model without it."
    if name.startswith(("FlexTensorList", "TensorList")):
        return f"{name} is supported only for the rows that a supported WHILE loop reads or writes."
    if name == "ethos-u":
        return "The model is compiled for an Ethos-U NPU. Use the .tflite file from before Vela compiled it."
    if name.startswith("edgetpu"):
        return "The model is compiled for an Edge TPU. Use the .tflite file from before edgetpu_compiler."
    if name.startswith("Signal") or name in ("AudioSpectrogram", "Mfcc", "AudioMicrofrontend", "RFFT2D"):
        return f"{name} is not supported. Export the model that takes the audio features, and give it a --front-end."
    if name.startswith("Flex"):
        return f"{name} needs TensorFlow itself. Convert the model with builtin operators only (TFLITE_BUILTINS)."
    if name != kind:
        return (
            f"The custom operator {name} is not supported. Export the model without it, and do that step in your code."
        )
    return f"{kind} is not supported. Replace the layer, or cut the model there and do that step in your code."
