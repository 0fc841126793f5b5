import { onTestFinished, vi } from 'vitest';

/** Gathers process warnings as `code: message`, in place of printing them. */
export function gatherWarnings(): string[] {
  const seen: string[] = [];
  const spy = vi
    .spyOn(process, 'emitWarning')
    .mockImplementation((message, options, code) => void seen.push(`${code ?? options?.code}: ${message}`));
  onTestFinished(() => spy.mockRestore());
  return seen;
}
