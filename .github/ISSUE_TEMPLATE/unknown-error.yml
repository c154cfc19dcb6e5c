name: An unknown or wrongly explained error
description: trt-triage said "unknown", or its answer was wrong.
labels: [pattern-wanted]
body:
  - type: textarea
    id: log
    attributes:
      label: The log
      description: The whole output with stderr (2>&1). Take out anything private.
      render: text
    validations:
      required: true
  - type: input
    id: version
    attributes:
      label: TensorRT version
      placeholder: 10.3.0
    validations:
      required: true
  - type: input
    id: gpu
    attributes:
      label: GPU or Jetson board
  - type: textarea
    id: answer
    attributes:
      label: What trt-triage said
      description: The output of `trt-triage --format markdown build.log`.
  - type: textarea
    id: fix
    attributes:
      label: What fixed it, if anything did
      description: >-
        Give the code. You can also attach a zip of the model from
        `trt-triage reduce model.onnx -o small.onnx`, which holds none of your weights.
