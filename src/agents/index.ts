export { defineAgent } from './define-agent.js';
export { forget, useConversationStore } from './host/memory.js';
export {
  memoryStore,
  type ConversationStore,
  type MemoryStore,
  type MemoryStoreOptions,
} from './host/store.js';
export { mcpTools, type McpOptions } from './mcp/tools.js';
export {
  anthropic,
  openaiCompatible,
  type AnthropicOptions,
  type OpenAICompatibleOptions,
} from './models/providers.js';
export { partialResult } from './progress.js';

export type { AgentEvents } from './events.js';
export type { Message, MessageInput } from './messages.js';
export type { LanguageModel, ModelSettings } from './models/model.js';
export type { Toolset } from './toolset.js';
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
