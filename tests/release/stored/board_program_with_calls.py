"""Labels, real values and streams, on the models in micropython_with_calls.zip. This must go on running."""

import mcupack

sample = [-128, 127, 0, -1, 5, 90, -90, 3, 2, 1, 40, -7]
for name in ("copied", "paged"):
    model = mcupack.load(name)
    model.predict_real([(value + 3) * 0.5 for value in sample])
    print(model.top()[0], list(model.outputs[0].get()))
    model.close()

model = mcupack.load("stream")
print(model.push([index % 4 - 1 for index in range(132)]), list(model.outputs[0].get()))
model.close()
