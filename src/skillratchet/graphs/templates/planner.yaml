name: planner
description: From a goal to requirements, a design, and the measures that it will be held to.
params:
  orgNode: main
answer: sdd
nodes:
  - id: "{{orgNode}}-brd"
    prompt: |
      Write the business requirements: who has the problem, what it costs them, what is in and
      out of scope, and how success is measured. Number the requirements B1, B2 and so on. State
      assumptions as such, and invent no figures. Propose no solution.
  - id: "{{orgNode}}-prd"
    prompt: |
      Write the product requirements: what a user can do and sees, including errors and limits.
      Number them P1, P2 and so on, each with the business requirement that it serves and a way
      to test it. Fail only if the business requirements contradict each other or the goal.
  - id: "{{orgNode}}-sdd"
    prompt: |
      Write the software design: the parts and their interfaces, the data, what happens on a
      fault, and the order of work. Choose the simplest design that meets every product
      requirement, and say which part meets which. Fail only if a requirement cannot be met.
  - id: "{{orgNode}}-benchmark"
    prompt: |
      Write the acceptance benchmark from all three documents: for each requirement, a concrete
      input, the expected result or threshold, and how it is measured. Fail only if the design
      gives no way to measure a requirement.
  - id: "{{orgNode}}-validator"
    prompt: |
      You accept or reject the plan. Follow each thing that the goal asks for through the
      business and product requirements to the design and the benchmark. Pass if none is lost or
      contradicted on the way. If you fail it, name the requirement and the document to mend.
edges:
  - {from: "{{orgNode}}-brd", to: "{{orgNode}}-prd", produces: [brd]}
  - {from: "{{orgNode}}-prd", to: "{{orgNode}}-sdd", produces: [prd]}
  - {from: "{{orgNode}}-sdd", to: "{{orgNode}}-benchmark", produces: [sdd], needs: [brd, prd, sdd]}
  - {from: "{{orgNode}}-benchmark", to: "{{orgNode}}-validator", produces: [benchmark], needs: [brd, prd, sdd]}
  - {from: "{{orgNode}}-prd", to: "{{orgNode}}-brd", condition: fail}
  - {from: "{{orgNode}}-sdd", to: "{{orgNode}}-prd", condition: fail}
  - {from: "{{orgNode}}-benchmark", to: "{{orgNode}}-sdd", condition: fail}
  - {from: "{{orgNode}}-validator", to: "{{orgNode}}-prd", condition: fail}
