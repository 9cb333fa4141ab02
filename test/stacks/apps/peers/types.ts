export * as core from 'overtree';
export * as a2a from 'overtree/a2a';
export * as agents from 'overtree/agents';
export * as cluster from 'overtree/cluster';
export * as journal from 'overtree/journal';
export * as monitor from 'overtree/monitor';
export * as workflow from 'overtree/workflow';
