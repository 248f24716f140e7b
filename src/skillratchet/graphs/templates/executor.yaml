name: executor
description: Implement, test and validate.
params:
  orgNode: main
  check: ""  # a command that tests the files in $SKILLRATCHET_IN
answer: artifact
nodes:
  - id: "{{orgNode}}-impl"
    prompt: |
      You implement. Build exactly what the goal asks for, following any design that you are
      given. The artifact is the work itself, whole and ready to use: for code, only the code.
      If you are told what to mend, change that and keep the rest.
  - id: "{{orgNode}}-test"
    check: "{{check}}"
    prompt: |
      You test. Work out what the artifact gives for a usual case and for the edge cases of the goal.
      Do not rewrite the artifact. Fail it only for a fault that you can show: give the case, the
      result and the right result. A check's output, if there is one, outranks your own reading.
  - id: "{{orgNode}}-validator"
    prompt: |
      You accept or reject. Hold the artifact against each thing that the goal asks for, and
      against any log. Pass it if all are met. Style, and wishes that the goal does not state,
      are no reason to fail. If you fail it, name each unmet requirement.
edges:
  - {from: "{{orgNode}}-impl", to: "{{orgNode}}-test", produces: [artifact]}
  - {from: "{{orgNode}}-test", to: "{{orgNode}}-validator", produces: [{kind: log, required: false}], needs: [artifact]}
  - {from: "{{orgNode}}-test", to: "{{orgNode}}-impl", condition: fail}
  - {from: "{{orgNode}}-validator", to: "{{orgNode}}-impl", condition: fail}
