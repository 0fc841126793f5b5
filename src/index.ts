export { toMermaid } from './charts/to-mermaid.js';
export { checkDeploy } from './connect/check-deploy.js';
export { connect } from './connect/connection.js';
export type {
  AnswerOptions,
  Client,
  CloseOptions,
  Connection,
  ConnectOptions,
  DispatchOptions,
  Engine,
  EngineOptions,
  FullClient,
  ListOptions,
  PruneOptions,
  QueueOptions,
  ResultOptions,
  RetryOptions,
  RunDetails,
  RunPage,
  RunSummary,
  SignalOptions,
} from './contract/api.js';
export type { Codec } from './contract/codec.js';
export type { BlockedRun, CheckDeployOptions } from './contract/deploy.js';
export type { DispatchEntry } from './contract/dispatch-many.js';
export type { Duration } from './contract/duration.js';
export {
  type ErrorCode,
  NonRetryableError,
  RetryAfterError,
  type RunError,
  WaitstateError,
} from './contract/errors.js';
export type { RunEvent } from './contract/events.js';
export type {
  BulkOptions,
  BulkRefusal,
  BulkResult,
  CancelOptions,
  RunFilter,
  WaitType,
} from './contract/finding.js';
export type { RunId } from './contract/ids.js';
export type { EngineStats, Explanation, QueueStats, StoreStats, TimelineEvent } from './contract/insight.js';
export { type Jump, jumpTo } from './contract/jump.js';
export type { Limits } from './contract/limits.js';
export type {
  ForkOptions,
  HistoryCall,
  HistoryEntry,
  HistoryOptions,
  RerunOptions,
  RerunResult,
} from './contract/rerun.js';
export type {
  BackfillOptions,
  BackfillResult,
  ScheduleOptions,
  ScheduleSummary,
  Tick,
} from './contract/schedules.js';
export type { RunStatus } from './contract/statuses.js';
export type { StreamEvent, StreamOptions } from './contract/stream.js';
export type { AnyWorkflow, InputOf, PublicState, StateOf, WorkflowId } from './contract/workflow.js';
export type { HandlerContext, ItemContext, StepContext } from './definition/definition.js';
export type {
  Backoff,
  Decision,
  ForEachResult,
  Inferred,
  ScriptRun,
  Settled,
  StepOptions,
  Workflow,
  WorkflowOptions,
} from './definition/types.js';
export { workflow } from './definition/workflow.js';
export { openEngine } from './engine/open.js';
