// Opens a store and closes it, through Waitstate or through LMDB alone.
import { open } from 'lmdb';
import { connect } from 'waitstate';

const { path, isRaw } = JSON.parse(process.argv[2]);
const store = isRaw ? open({ path, overlappingSync: false, noSubdir: false }) : await connect({ path });
await store.close();
