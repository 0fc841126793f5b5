export { connectRestate, type RestateClient, type RestateClientOptions } from './client.js';
export { type RestateWorker, type RestateWorkerOptions, serveRestate } from './worker.js';
