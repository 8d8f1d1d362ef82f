import type { Client, ClientName } from '../client.ts';
import { claude } from './claude.ts';

export const CLIENTS: Readonly<Partial<Record<ClientName, Client>>> = { claude };
