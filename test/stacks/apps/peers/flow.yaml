name: flow
inputs:
  numbers: { type: array }
sub_agent_tasks:
  grow:
    description: Adds ten times a number to it
    inputs: { n: { type: number } }
    steps:
      - { type: task, task: add, input: { a: '{{ inputs.n }}', b: '{{ inputs.n * 10 }}' }, store: sum }
steps:
  - type: parallel_foreach
    items: '{{ inputs.numbers }}'
    sub_agent_task: grow
    inputs: { n: '{{ loop.item }}' }
    store: sums
