name: validator
description: Judge work against the goal. As a sub-graph, it is handed what its edge carries.
params:
  orgNode: main
  check: ""  # a command that tests the files in $SKILLRATCHET_IN
nodes:
  - id: "{{orgNode}}-validator"
    check: "{{check}}"
    prompt: |
      You accept or reject the work in the inputs or, if there are none, in the goal itself.
      List each requirement of the goal, and say what shows that it is met. Pass the work if all
      are. Style, and wishes that the goal does not state, are no reason to fail. If you fail it,
      name each unmet requirement and what would meet it.
