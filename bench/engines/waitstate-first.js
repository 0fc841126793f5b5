import { FIRST_RELEASE } from '../harness/build.js';
import * as waitstate from './waitstate.js';

export const about = {
  ...waitstate.about,
  title: 'Waitstate, first release',
  role: 'variant',
  only: ['A', 'B', 'C', 'D', 'E'],
  commit: FIRST_RELEASE,
};

export const { open } = waitstate;
