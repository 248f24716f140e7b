# skillratchet graph run examples/plan-and-execute.yaml --agent PROVIDER:MODEL --input "the goal"
name: plan-and-execute
params:
  check: ""  # a command that tests the files in $SKILLRATCHET_IN
answer: artifact
nodes:
  - {id: plan, graph: planner, params: {orgNode: product}}
  - {id: build, graph: executor, params: {orgNode: team, check: "{{check}}"}}
edges:
  - {from: plan, to: build, produces: [sdd, benchmark]}
  - {from: build, to: plan, condition: fail}
