import { survives } from './suite.js';

survives('rolling-restart', 'sigkill-leader', 'sigstop-follower', 'cut-both', 'cut-requests', 'cut-replies');
