// Ways around Porthole's two pages in dsh's Settings.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'

export const panelOf = page => page.locator('.porthole-panel')

/** Opens Settings on one of our pages, and gives that page. */
export async function openSettings(page, title, { more = 'More', settings = 'Settings' } = {}) {
  if (!(await page.getByRole('dialog').isVisible())) {
    await page.getByText(more, { exact: true }).click()
    await page.getByText(settings, { exact: true }).click()
  }
  await page.getByRole('dialog').getByRole('navigation').getByRole('button', { name: title }).click()
  await panelOf(page).getByRole('heading', { name: title }).waitFor()
  return panelOf(page)
}

export async function closeSettings(page) {
  await page.getByRole('dialog').getByRole('button', { name: 'Close', exact: true }).click()
  await page.getByRole('dialog').waitFor({ state: 'hidden' })
}

export const button = (scope, name) => scope.getByRole('button', { name, exact: true })

/** Presses a button that asks once more. */
export async function confirm(scope, name) {
  await button(scope, name).click()
  await scope.locator('button.danger').click()
}

export const settingsPath = home => join(home, 'porthole/settings.json')

export const savedSettings = ({ home }) => JSON.parse(readFileSync(settingsPath(home), 'utf8'))
