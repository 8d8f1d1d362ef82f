/** The console in a real browser. The parts are imported here so that they share one. */
import './browser-approvals.js';
import './browser-coding.js';
import './browser-connections.js';
import './browser-consent.js';
import './browser-grants.js';
import './browser-inbox.js';
import './browser-login.js';
import './browser-money.js';
import './browser-oversight.js';
import './browser-pages.js';
import './browser-policy.js';
import './browser-replicas.js';
import './browser-runs.js';
import './browser-slips.js';
import './browser-why.js';
