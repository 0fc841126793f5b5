// Makes one commit in the way that it would on macOS.
import { encodeRow } from '../../src/store/codec.js';
import { openOwnedDatabase } from '../../src/store/open.js';

const database = await openOwnedDatabase(JSON.parse(process.argv[2]).path, 'reject');
Object.defineProperty(process, 'platform', { value: 'darwin' });
await database.commit(new Map([['row', encodeRow('row', 1)]]));
console.log('acknowledged');
await database.close();
