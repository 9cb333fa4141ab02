export { defineAgent } from './define-agent.js';
export { forget, useConversationStore } from './host/memory.js';
export {
  memoryStore,
  type ConversationStore,
  type MemoryStore,
  type MemoryStoreOptions,
} from './host/store.js';
export { mcpTools, type McpOptions } from './tools/mcp/tools.js';
export {
  anthropic,
  openaiCompatible,
  type AnthropicOptions,
  type OpenAICompatibleOptions,
} from './models/providers.js';
export { partialResult } from './run/progress.js';

export type { HttpDispatcher } from '../shared/dispatch/option.js';
export type { AgentEvents } from './events.js';
export type { Message, MessageInput } from './run/messages.js';
export type { LanguageModel, ModelSettings } from './models/model.js';
export type { Toolset } from './tools/toolset.js';
export type {
  Agent,
  AgentInput,
  AgentOptions,
  AgentResult,
  Outputs,
  OutputValues,
  PartialResult,
  Tool,
  ToolCall,
  Usage,
} from './types.js';
