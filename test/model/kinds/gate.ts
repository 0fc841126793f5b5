import { expect } from 'vitest';
import { codeOf } from '../../support/until.js';
import { RUN } from '../harness/model.js';
import { SUCCEEDED } from '../harness/rules.js';
import type { Kind, Scenario } from '../harness/scenario.js';
import { LONG_TEXT, overflowing, timed } from './variations.js';

interface Facts {
  answer?: string;
}

const CALLS = ['approve', 'reject', 'submitInput'];
const data = { note: 'seen' };

/** For each gate, its builder method and what becomes of each call that it takes. */
const GATES = {
  approval: {
    method: 'waitForApproval',
    verdicts: { approve: { passes: { approval: data } }, reject: { fails: { code: 'rejected', data } } },
  },
  input: { method: 'waitForInput', verdicts: { submitInput: { passes: { input: data } } } },
  decision: {
    method: 'waitForDecision',
    verdicts: {
      approve: { passes: { decision: { outcome: 'approved', data } } },
      reject: { passes: { decision: { outcome: 'rejected', data } } },
    },
  },
};

function gate(waitType: keyof typeof GATES, options = {}): Scenario<Facts> {
  const { method, verdicts } = GATES[waitType];
  return {
    name: waitType,
    // Left by an earlier pass: an answer replaces it, and a timeout clears it.
    input: { [waitType]: 'stale' },
    build: (builder, common) => builder[method]({ ...common, ...options }),
    facts: {},
    moves: (_facts, stage) =>
      (stage === 'at' ? Object.keys(verdicts) : []).map((answer) => ({
        name: answer,
        event: { type: 'fails' in verdicts[answer] ? 'gate.rejected' : 'gate.answered' },
        facts: { answer },
        cause: ({ engine }) => engine[answer](RUN, data),
      })),
    answers: { opening: () => ({ type: 'timer.set', wakeAt: undefined }), unanswered: () => SUCCEEDED },
    retried: () => ({}),
    verdict: ({ answer }) =>
      verdicts[answer] ?? { stays: { status: 'waiting_for_signal', waitType, gateId: expect.any(String) } },
    /** Any call but its own is refused, and those too unless the run is parked at it. */
    async check({ engine }, { stage }) {
      const refused = CALLS.filter((call) => stage !== 'at' || !(call in verdicts));
      const codes = await Promise.all(refused.map((call) => codeOf(engine[call](RUN, data))));
      expect(codes).toEqual(refused.map(() => 'not_waiting'));
    },
  };
}

const neverAnswered = { ...gate('input', { resultKey: LONG_TEXT }), moves: () => [] };

export const gateKind: Kind = {
  scenarios: [gate('approval'), gate('input'), gate('decision')],
  disturbed: [
    timed(gate('approval')),
    timed(gate('decision'), () => ({ decision: undefined })),
    overflowing(timed(neverAnswered, () => ({}))),
  ],
};
