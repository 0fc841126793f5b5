import { closeSync, fsyncSync, openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PRIVATE_FILE } from '../files.js';

export const REPORT_FILE = 'salvage.jsonl';

const KEPT_OF_EACH_KIND = 100;

export interface Finding {
  /**
   * `lost`: a run is not in the copy. `changed`: it is, but not as it was. `damage`: anything else that could
   * not be read. `problem`: what `verify` would say of the copy.
   */
  readonly kind: 'lost' | 'changed' | 'damage' | 'problem';
  readonly id?: string | undefined;
  readonly workflow?: string | undefined;
  readonly status?: string | undefined;
  readonly message: string;
}

export interface SalvageSummary {
  readonly copiedRuns: number;
  readonly counts: Readonly<Record<Finding['kind'], number>>;
  /** The first few of each kind. The report file has them all. */
  readonly findings: readonly Finding[];
}

/** What a salvage has to tell. There may be millions, so they go to a file. */
export class Findings {
  readonly summary = { counts: { lost: 0, changed: 0, damage: 0, problem: 0 }, findings: [] as Finding[] };
  readonly #descriptor: number;

  constructor(directory: string) {
    this.#descriptor = openSync(join(directory, REPORT_FILE), 'w', PRIVATE_FILE);
  }

  add(finding: Finding): void {
    const { counts, findings } = this.summary;
    if (++counts[finding.kind] <= KEPT_OF_EACH_KIND) findings.push(finding);
    writeFileSync(this.#descriptor, `${JSON.stringify(finding)}\n`);
  }

  damage(message: string): void {
    this.add({ kind: 'damage', message });
  }

  close(): void {
    try {
      fsyncSync(this.#descriptor);
    } finally {
      closeSync(this.#descriptor);
    }
  }
}
