name: sum
inputs:
  a: { type: number }
steps:
  - { type: state_update, path: sum, value: '{{ inputs.a + 1 }}' }
