import { LAST_RELEASE } from '../harness/build.js';
import * as waitstate from './waitstate.js';

export const about = {
  ...waitstate.about,
  title: 'Waitstate, last release',
  role: 'variant',

  commit: LAST_RELEASE,
};

export const { open } = waitstate;
