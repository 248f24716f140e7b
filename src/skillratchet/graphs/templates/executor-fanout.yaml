name: executor-fanout
description: Implement, test in two ways at once, merge the findings, test the whole, and validate.
params:
  orgNode: main
  checkA: ""  # each a command that tests the files in $SKILLRATCHET_IN
  checkB: ""
  check: ""
answer: artifact
nodes:
  - id: "{{orgNode}}-impl"
    prompt: |
      You implement. Build exactly what the goal asks for, following any design that you are
      given. The artifact is the work itself, whole and ready to use: for code, only the code.
      If you are told what to mend, change that and keep the rest.
  - id: "{{orgNode}}-test-a"
    check: "{{checkA}}"
    prompt: |
      You test the usual cases: does the artifact do what the goal asks when all goes well?
      Do not rewrite the artifact. Fail it only for a fault that you can show: give the case, the
      result and the right result. A check's output, if there is one, outranks your own reading.
  - id: "{{orgNode}}-test-b"
    check: "{{checkB}}"
    prompt: |
      You test the hard cases that the goal implies: empty, extreme and malformed input.
      Do not rewrite the artifact. Fail it only for a fault that you can show: give the case, the
      result and the right result. A check's output, if there is one, outranks your own reading.
  - id: "{{orgNode}}-merge"
    prompt: |
      You merge the testers' findings into one short report: what was tested, what holds, and
      what nobody looked at. A tester that passed the artifact may have left no log. Fail only
      if the findings contradict each other, or show a fault that was let through.
  - id: "{{orgNode}}-integration"
    check: "{{check}}"
    prompt: |
      You test the whole: do its parts work together, also in what the report says nobody looked at?
      Do not rewrite the artifact. Fail it only for a fault that you can show: give the case, the
      result and the right result. A check's output, if there is one, outranks your own reading.
  - id: "{{orgNode}}-validator"
    prompt: |
      You accept or reject. Hold the artifact against each thing that the goal asks for, and
      against any log. Pass it if all are met. Style, and wishes that the goal does not state,
      are no reason to fail. If you fail it, name each unmet requirement.
edges:
  - {from: "{{orgNode}}-impl", to: "{{orgNode}}-test-a", produces: [artifact]}
  - {from: "{{orgNode}}-impl", to: "{{orgNode}}-test-b", produces: [artifact]}
  - {from: "{{orgNode}}-test-a", to: "{{orgNode}}-merge", produces: [{kind: log, required: false}], needs: [artifact]}
  - {from: "{{orgNode}}-test-b", to: "{{orgNode}}-merge", produces: [{kind: log, required: false}]}
  - {from: "{{orgNode}}-merge", to: "{{orgNode}}-integration", produces: [report], needs: [artifact]}
  - {from: "{{orgNode}}-integration", to: "{{orgNode}}-validator", produces: [{kind: log, required: false}], needs: [artifact]}
  - {from: "{{orgNode}}-test-a", to: "{{orgNode}}-impl", condition: fail}
  - {from: "{{orgNode}}-test-b", to: "{{orgNode}}-impl", condition: fail}
  - {from: "{{orgNode}}-merge", to: "{{orgNode}}-impl", condition: fail}
  - {from: "{{orgNode}}-integration", to: "{{orgNode}}-impl", condition: fail}
  - {from: "{{orgNode}}-validator", to: "{{orgNode}}-impl", condition: fail}
