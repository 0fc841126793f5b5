/** What has changed since the last commit began. */
export interface Unsaved {
  readonly runs: number;
  readonly rows: number;
  readonly rowBytes: number;
  /** Of the states that those runs keep in memory. */
  readonly stateBytes: number;
}

// Small, because an unrelated call waits for a few commits of this size.
const BUDGET = { batchesOfRuns: 2, batchesOfRows: 8, bytesPerRun: 4096, shareOfWorkingSet: 1 / 8 };

/** Whether more work may add to what is unsaved. `factor` multiplies the budget. */
export function hasRoom(
  { runs, rows, rowBytes, stateBytes }: Unsaved,
  batchSize: number,
  workingSetBytes: number,
  factor: number,
): boolean {
  const batch = batchSize * factor;
  return (
    runs < BUDGET.batchesOfRuns * batch &&
    rows < BUDGET.batchesOfRows * batch &&
    // Past that, the disk would be idle for longer while the commit is put together.
    rowBytes < BUDGET.bytesPerRun * batchSize * Math.min(factor, 4) &&
    stateBytes <= BUDGET.shareOfWorkingSet * workingSetBytes * Math.min(factor, 2)
  );
}
