export { remoteAgent, type RemoteAgentOptions } from './remote-agent.js';
export { serveAgent, type AgentServer, type ServeAgentOptions } from './serve-agent.js';

export type { HttpDispatcher } from '../shared/dispatch/option.js';
export type { RemoteAnswer, RemoteFile, RemoteInput } from './client/shapes.js';
