# One of the published model families on a CPU: the run behind the table in docs/llm.md.
datasets: {}
experiments: {}

llm:
  models: [{model: HuggingFaceTB/SmolLM3-3B, top_p: 0.95}]
  protocol: [authors, causal]
  methods: [terms]
  sweeps:
    nt_sweep: {values: [2, 4, 6, 10, 20], starts: 6}
    rollout: {starts: 6, repeats: 2}
