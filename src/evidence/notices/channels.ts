import type { Tenant } from '../../deployment/tenant.ts';
import type { ChannelName } from '../../ledger/outbox.ts';
import { messageOf } from '../../util/errors.ts';
import { warn } from '../../util/text.ts';
import { Announcer } from './announcer.ts';
import type { Channel } from './channel.ts';
import { channelToPeople } from './people.ts';

/** Each loads its library only for a tenant that has it. Bad settings throw, so that a process which could not send takes no lease. */
async function channelOf(tenant: Tenant, name: ChannelName): Promise<Channel | undefined> {
  const { webhook, slack, mail, people, folder } = tenant.config;
  if (name === 'webhook') return webhook && (await import('./webhook.ts')).webhookChannel(tenant, webhook);
  if (people.size === 0) return undefined;
  const courier =
    name === 'slack'
      ? slack && (await import('./slack.ts')).slackCourier(slack)
      : mail && (await import('./mail.ts')).mailCourier(mail, folder);
  return courier && channelToPeople(tenant, courier);
}

export async function startAnnouncer(tenant: Tenant, name: ChannelName): Promise<Announcer | undefined> {
  try {
    const channel = await channelOf(tenant, name);
    return channel && new Announcer(tenant, channel);
  } catch (error) {
    const what = name === 'slack' ? 'Slack message' : name;
    return void warn(`this process sends no ${what} for ${tenant.config.tenant}: ${messageOf(error)}`);
  }
}
